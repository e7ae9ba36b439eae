# A drain that never finishes, as under a PodDisruptionBudget that allows no disruption, deadlocks the
# rollout. `drainTimeout: true` prevents the deadlock.
system: machine-deployment
replicas: 2
environment:
  stuckDrains: 1
expect:
  converges: violated
