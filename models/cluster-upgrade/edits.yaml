# During the upgrade, the user adds or removes an annotation, changes upgrade-concurrency or adds a
# MachineDeployment. MachinePools have separate upgrade slots.
system: cluster-upgrade
concurrency: 1..2
machineDeployments: [{name: a}, {name: b, defer: true}, {name: c, hold: true}]
machinePools: [{name: p}, {name: q}]
environment:
  edits: 2
expect:
  finishes: reached
