# An unstarted etcd member is removed once its Machine is deleted.
# https://github.com/kubernetes-sigs/cluster-api/pull/13685
system: control-plane
replicas: 1
environment: {failures: 1, failureKind: host}
