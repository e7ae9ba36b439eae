# https://github.com/kubernetes-sigs/cluster-api/pull/12812
# The planner counted Machines that it had already removed from a spec. With one old MachineSet it
# returns an error, and with two it violates availability-floor.
system: machine-deployment
planner: capi-rolling@before-12812
replicas: 2
maxSurge: 1
maxUnavailable: 1
environment:
  edits: 0..1
  staleCache: false
expect:
  planner-total: violated
  availability-floor: violated
  surge-bound: violated # not this bug: see template-edit.yaml
