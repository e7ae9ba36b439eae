# Twelve MachineDeployments in three slots, while a Machine may fail.
system: cluster-upgrade
concurrency: 3
machineDeployments: [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}]
environment:
  failures: 1
expect:
  reaches-concurrency: reached
  finishes: reached
