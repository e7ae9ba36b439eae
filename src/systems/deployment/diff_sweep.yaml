name: one pod failure
system: deployment
replicas: 1..6
to: {maxSurge: [0, 1, 2, 25%], maxUnavailable: [0, 1, 2, 25%]}
environment: {failures: 0..1, brokenTemplate: [false, true]}
---
name: many pods
system: deployment
replicas: [0, 10, 30]
to: {maxSurge: [0, 1, 10%], maxUnavailable: [0, 1, 10%]}
---
name: one edit of the Deployment
system: deployment
replicas: 1..3
to: {maxSurge: 0..2, maxUnavailable: 0..2}
environment: {edits: 1, editKinds: [template, rollback, scale], brokenTemplate: [false, true]}
---
name: two edits of the Deployment
system: deployment
replicas: 1..2
to: {maxSurge: 0..1, maxUnavailable: 0..1}
environment: {edits: 2, editKinds: [template, scale]}
---
name: Recreate
system: deployment
replicas: 1..4
to: {strategy: recreate}
environment: {failures: 0..1, edits: 0..1, editKinds: [template, rollback, scale]}
---
name: stale caches
system: deployment
replicas: 1..3
to: {maxSurge: 0..1, maxUnavailable: 0..1}
environment: {staleCache: true}
---
name: placement rules
system: deployment
replicas: 1..3
nodes: 2..4
from: {placement: [anti-affinity-all, host-port]}
to: {placement: [anti-affinity-all, anti-affinity-same-revision, host-port], maxSurge: 0..1, maxUnavailable: 0..1}
---
name: migration in two steps
system: deployment
replicas: 1..4
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: 25%}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: [two-step, two-step-observed]
