# https://github.com/kubernetes-sigs/cluster-api/pull/13020
# The scale-down budget ignored unavailable new Machines, so a broken template replaced every old
# Machine. availability-floor cannot detect this: no Machine is available in the initial state.
system: machine-deployment
planner: capi-rolling@before-13020
replicas: 3
maxSurge: 0..1
maxUnavailable: 0..1
startUnavailable: all
environment:
  brokenTemplate: true
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
expect:
  halts-when-broken: violated
