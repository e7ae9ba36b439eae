# A broken template halts its MachineDeployment, which keeps its upgrade slot. The others share the
# remaining slots.
system: cluster-upgrade
concurrency: 1..2
detail: [summary, machines]
machineDeployments: [{name: a, replicas: 2, brokenTemplate: true}, {name: b}, {name: c}]
expect:
  finishes: unreached
