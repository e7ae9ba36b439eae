# After a crash between removing a member and deleting its Machine, that Machine blocks its own deletion.
# https://github.com/kubernetes-sigs/cluster-api/pull/3977
system: control-plane
planner: capi-control-plane@before-3977
replicas: 1
expect:
  converges: violated
  draining-keeps-member: violated # Fixed later, by #11137.
