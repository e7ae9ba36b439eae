# Model for examples/planner.py. Unlike upstream's planner, it satisfies surge-bound when the
# template changes again during a rollout.
system: machine-deployment
replicas: 1..4
maxSurge: [0, 1, 50%]
maxUnavailable: 0..1
environment:
  edits: 0..1
  brokenTemplate: [false, true]
  deletionOrder: unhealthy-first # like upstream, it assumes that failed Machines are deleted first
  staleCache: false
