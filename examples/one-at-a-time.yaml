# Model for the planner in go/example. The invariant is specific to that planner.
system: machine-deployment
replicas: 1..6
maxSurge: 1..2
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  deletionOrder: unhealthy-first # like upstream, it assumes that failed Machines are deleted first
  staleCache: false
invariants:
  one-extra: machines <= replicas + 1
