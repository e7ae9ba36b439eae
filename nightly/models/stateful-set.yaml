system: stateful-set
replicas: 0..8
rollingUpdateBlock: [true, false]
placement: [none, anti-affinity-all]
environment: {failures: 0..2, evictions: 0..1}
---
system: stateful-set
replicas: [3, 6, 20]
policy: [OrderedReady, Parallel]
maxUnavailable: [1, 2, "25%", "100%"]
partition: [0, 2]
environment: {failures: 0..1, brokenTemplate: [false, true]}
---
system: stateful-set
replicas: 1..5
strategy: [RollingUpdate, OnDelete]
environment: {edits: 1..2, editKinds: all}
