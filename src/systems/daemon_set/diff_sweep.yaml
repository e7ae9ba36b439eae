name: in place
system: daemon-set
nodes: [1, 3, 4]
maxUnavailable: [1, 2, "30%", "100%"]
environment: {failures: 0..1, evictions: 0..1}
---
name: surge
system: daemon-set
nodes: [1, 3, 4]
maxSurge: [1, 2, "30%"]
placement: [none, host-port]
environment: {failures: 0..1}
---
name: edits
system: daemon-set
strategy: [RollingUpdate, OnDelete]
maxSurge: 0..1
environment: {edits: 1..2, editKinds: all, brokenTemplate: [false, true]}
