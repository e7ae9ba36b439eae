# Failures, initially unavailable Machines and a broken template. The bounds hold only if
# MachineSets delete unhealthy Machines first and the old MachineSet does not remediate.
system: machine-deployment
replicas: 1..8
maxSurge: 0..3
maxUnavailable: 0..3
startUnavailable: [0, 1, all]
fullPace: true
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
---
# Edits, failures and upstream races violate the bounds, as the bundled models show, but every
# rollout still terminates.
system: machine-deployment
planner: capi-rolling
replicas: 1..3
maxSurge: 0..2
maxUnavailable: 0..1
environment:
  failures: 0..1
  edits: 0..1
  editKinds: all
  cannotCreate: [false, true]
expect:
  surge-bound: violated
  availability-floor: violated
