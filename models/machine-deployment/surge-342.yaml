# https://github.com/kubernetes-sigs/cluster-api/pull/342
# A MachineSet did not count deleting Machines, so it created replacements while they still existed.
system: machine-deployment
replicas: 3
maxSurge: 1
environment:
  countDeleting: false
expect:
  surge-bound: violated
