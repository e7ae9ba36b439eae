# `countDeleting: false` reproduces the bug fixed by
# https://github.com/kubernetes-sigs/cluster-api/pull/342
system: machine-deployment
planner: [capi-rolling, capi-ondelete, capi-inplace]
replicas: 1..30
maxSurge: [0, 1, 2, 5, "25%", "100%"]
maxUnavailable: [0, 1, 2, 5, "25%", "100%"]
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  countDeleting: [true, false]
