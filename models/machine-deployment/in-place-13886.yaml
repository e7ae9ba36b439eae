# https://github.com/kubernetes-sigs/cluster-api/pull/13886
# A MachineSet that was moving its Machines skipped one without a Node. An old MachineSet does not
# remediate, so that Machine was never deleted.
system: machine-deployment
planner: capi-inplace
replicas: 1
maxSurge: 1
maxUnavailable: 1
startUnavailable: 1
environment:
  deleteUnmovable: false
  staleCache: false
expect:
  converges: violated
