# `capi-rolling@before-13020` reproduces the bug fixed by
# https://github.com/kubernetes-sigs/cluster-api/pull/13020
system: machine-deployment
planner: [capi-rolling, capi-ondelete, capi-inplace, capi-rolling@before-13020]
replicas: 1..30
maxSurge: [0, 1, 2, 5, "25%", "100%"]
maxUnavailable: [0, 1, 2, 5, "25%", "100%"]
startUnavailable: [0, 1, all]
environment:
  brokenTemplate: [false, true]
