# The Machine selected for deletion is exempt from the preflight check.
# https://github.com/kubernetes-sigs/cluster-api/pull/3977
system: control-plane
replicas: 1
