# With a Machine failure, the current planner satisfies every property if MachineSets delete unhealthy
# Machines first and the old MachineSet does not remediate. Real clusters guarantee neither: see
# deletion-order.yaml and revision-lag.yaml.
system: machine-deployment
replicas: 1..5
maxSurge: 0..2
maxUnavailable: 0..2
environment:
  failures: 1
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
expect:
  reaches-surge: reached
  reaches-floor: reached
  finishes: reached
  remediates: reached
