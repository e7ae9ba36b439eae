# A rollback resumes a halted rollout, which then completes.
system: machine-deployment
replicas: 1..3
startUnavailable: 0..1
environment:
  brokenTemplate: true
  edits: 1
  editKinds: rollback
expect:
  finishes: reached
