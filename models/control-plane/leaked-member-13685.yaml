# A Machine fails between adding its etcd member and starting it. The member is never removed, and
# blocks every later join.
# https://github.com/kubernetes-sigs/cluster-api/pull/13685
system: control-plane
planner: capi-control-plane@before-13685
replicas: 1
environment: {failures: 1, failureKind: host}
expect:
  no-member-leaks: violated
  converges: violated
