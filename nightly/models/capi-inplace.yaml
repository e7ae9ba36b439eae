system: machine-deployment
planner: capi-inplace
replicas: 1..6
maxSurge: 0..3
maxUnavailable: 0..2
startUnavailable: [0, 1, all]
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  updatable: any
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
---
# Edits, failures and upstream races violate the bounds, as the bundled models show, but every
# rollout still terminates.
system: machine-deployment
planner: capi-inplace
replicas: 1..2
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
