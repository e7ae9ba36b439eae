# Whichever of two failed Machines is remediated, the other blocks its replacement.
# https://github.com/kubernetes-sigs/cluster-api/pull/13352
system: control-plane
planner: capi-control-plane@before-13352
rollout: false
startFailed: [api-server, api-server]
expect:
  converges: violated
