system: daemon-set
nodes: [1, 2, 5, 40]
maxUnavailable: [1, 2, "10%", "100%"]
placement: [none, host-port]
environment: {failures: 0..2, evictions: 0..1, brokenTemplate: [false, true]}
---
system: daemon-set
nodes: [1, 2, 5, 20]
maxSurge: [1, 2, "10%"]
environment: {failures: 0..1, evictions: 0..1, brokenTemplate: [false, true]}
---
system: daemon-set
nodes: 1..4
strategy: [RollingUpdate, OnDelete]
maxSurge: 0..1
environment: {edits: 1..2, editKinds: all, brokenTemplate: [false, true]}
