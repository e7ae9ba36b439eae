# The etcd member is removed before the drain, which stops the API server that the kubelet uses.
# https://github.com/kubernetes-sigs/cluster-api/pull/11137
system: control-plane
planner: capi-control-plane@before-11137
replicas: 1
expect:
  draining-keeps-member: violated
