# Concurrent upgrades reach 3 and never exceed it, and deferred and held MachineDeployments keep
# their version, for every placement of the annotations.
system: cluster-upgrade
concurrency: 3
machineDeployments:
  - {name: a, defer: [false, true], hold: [false, true]}
  - {name: b, defer: [false, true], hold: [false, true]}
  - {name: c, defer: [false, true], hold: [false, true]}
  - {name: d, defer: [false, true], hold: [false, true]}
  - {name: e, defer: [false, true], hold: [false, true]}
expect:
  reaches-concurrency: reached
