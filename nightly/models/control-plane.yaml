# Edits of every kind, with and without failure domains.
system: control-plane
replicas: [3, 5]
maxSurge: 0..1
failureDomains: [0, 2, 3]
environment: {edits: 0..1, editKinds: all}
---
# While etcd has one voting member more than quorum, the rollout tolerates any single failure.
system: control-plane
replicas: [3, 5]
environment: {failures: 1, edits: 0..1}
---
system: control-plane
replicas: 5
maxSurge: 0
environment: {failures: 1}
---
# A broken template can be corrected or rolled back.
system: control-plane
replicas: [3, 5]
healthCheck: [false, true]
environment: {brokenTemplate: true, edits: 1..2, editKinds: [template, rollback]}
