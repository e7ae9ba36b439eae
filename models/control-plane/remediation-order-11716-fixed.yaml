# The least healthy Machine is remediated first.
# https://github.com/kubernetes-sigs/cluster-api/pull/11716
system: control-plane
rollout: false
startFailed: [node, api-server]
