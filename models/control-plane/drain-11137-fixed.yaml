# The pre-terminate hook keeps the etcd member until the drain completes.
# https://github.com/kubernetes-sigs/cluster-api/pull/11137
system: control-plane
replicas: 1
