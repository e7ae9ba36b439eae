name: slots and marks
system: cluster-upgrade
concurrency: 1..3
slotRule: [current, before-8464]
machineDeployments: [{}, {defer: [false, true]}, {}, {hold: [false, true]}, {}]
environment: {failures: 0..1, edits: 0..1}
