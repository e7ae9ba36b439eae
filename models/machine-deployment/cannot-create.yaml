# An old MachineSet that cannot create Machines never blocks the rollout. The current one blocks it
# until creation succeeds.
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment:
  edits: 1
  cannotCreate: true
  staleCache: false
expect:
  finishes: reached
  surge-bound: violated # as in template-edit.yaml
  availability-floor: violated # as in deletion-order.yaml
