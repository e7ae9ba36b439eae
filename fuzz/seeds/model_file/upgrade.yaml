system: cluster-upgrade
concurrency: 1
machineDeployments: [{name: a, replicas: 2}, {name: b, replicas: 1, defer: true}, {name: c, hold: true}]
---
system: run-levels
mode: update
manifests: [0000_20_api_00_operator.yaml, 0000_70_network_00_operator.yaml]
order: [{first: api, then: network}]
