system: machine-deployment
planner: [capi-ondelete, capi-ondelete@before-12830]
replicas: 1..7
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  earlyDeletes: false
  revisionLag: false
  staleCache: false
---
# Edits, failures and upstream races violate the bounds, as the bundled models show, but every
# rollout still terminates.
system: machine-deployment
planner: capi-ondelete
replicas: 1..2
environment:
  failures: 0..1
  edits: 0..1
  editKinds: all
  cannotCreate: [false, true]
expect:
  surge-bound: violated
  availability-floor: violated
