name: one at a time
system: stateful-set
replicas: 1..4
policy: [OrderedReady, Parallel]
rollingUpdateBlock: [true, false]
partition: [0, 2]
environment: {failures: 0..1, evictions: 0..1}
---
name: maxUnavailable
system: stateful-set
replicas: [2, 4]
policy: [OrderedReady, Parallel]
maxUnavailable: [1, 2, "40%", "100%"]
partition: 0..1
environment: {failures: 0..1}
---
name: edits
system: stateful-set
replicas: 3
policy: [OrderedReady, Parallel]
strategy: [RollingUpdate, OnDelete]
maxUnavailableGate: [false, true]
environment: {edits: 1..2, editKinds: all, brokenTemplate: [false, true]}
