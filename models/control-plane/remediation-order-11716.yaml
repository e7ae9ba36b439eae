# The oldest marked Machine is remediated, and the Machine whose API server failed blocks its
# replacement.
# https://github.com/kubernetes-sigs/cluster-api/pull/11716
system: control-plane
planner: capi-control-plane@before-11716
rollout: false
startFailed: [node, api-server]
expect:
  converges: violated
