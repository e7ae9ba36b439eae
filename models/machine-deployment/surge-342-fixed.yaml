# With the fix, a MachineSet counts deleting Machines until their deletion finishes.
system: machine-deployment
replicas: 3
maxSurge: 1
environment:
  countDeleting: true
expect:
  reaches-surge: reached
