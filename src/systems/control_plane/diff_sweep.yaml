name: rollouts and edits
system: control-plane
replicas: [1, 3, 5]
maxSurge: 0..1
failureDomains: [0, 2, 3]
environment: {edits: 0..1, editKinds: all}
---
name: a failure
system: control-plane
replicas: [1, 3]
maxSurge: 0..1
environment: {failures: 1, failureKind: [node, api-server, etcd, host]}
---
name: two failed Machines
system: control-plane
replicas: [3, 5]
rollout: false
startFailed: [[node, api-server], [api-server, api-server], [api-server, host]]
environment: {crashes: [false, true]}
---
name: a broken template
system: control-plane
replicas: [1, 3]
healthCheck: [false, true]
environment: {brokenTemplate: true, edits: 0..1, editKinds: [template, rollback]}
