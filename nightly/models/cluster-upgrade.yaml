# One MachineDeployment per strategy, modelled per Machine.
system: cluster-upgrade
detail: machines
concurrency: 1..3
machineDeployments:
  - {name: a, replicas: 2, brokenTemplate: [false, true]}
  - {name: b, strategy: on-delete}
  - {name: c, strategy: in-place, maxUnavailable: 0..1}
environment:
  failures: 0..1
---
# Twelve MachineDeployments, with a failure and an edit of any kind.
system: cluster-upgrade
concurrency: 1..3
machineDeployments: [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}]
environment:
  failures: 1
  edits: 1
---
# MachineDeployments and MachinePools, with three edits.
system: cluster-upgrade
concurrency: 1..3
machineDeployments:
  - {name: a, strategy: in-place}
  - {name: b, defer: true}
  - {name: c, brokenTemplate: [false, true]}
  - {name: d, hold: true}
machinePools: [{name: p}, {name: q, hold: true}]
environment:
  edits: 3
