# https://github.com/kubernetes-sigs/cluster-api/issues/12187 (open)
# The planner uses maxUnavailable although a preflight check blocks the new MachineSet. No bound is
# violated, but capacity is reduced until the control plane upgrade completes.
system: machine-deployment
replicas: 3
maxSurge: 0
maxUnavailable: 1
environment:
  cannotCreate: new
  staleCache: false
invariants:
  old-machines-wait: newCannotCreate == 0 || available >= replicas
expect:
  old-machines-wait: violated
