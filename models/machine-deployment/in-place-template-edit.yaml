# The current planner violates both bounds if the template changes between a move and its
# acknowledgement. Only moves to the new MachineSet are acknowledged, so no spec counts that Machine:
# the planner reuses its capacity, and its MachineSet moves an available Machine as excess.
system: machine-deployment
planner: capi-inplace
replicas: 2
maxSurge: 1
maxUnavailable: 0
environment:
  edits: 1
  staleCache: false
expect:
  surge-bound: violated
  availability-floor: violated
