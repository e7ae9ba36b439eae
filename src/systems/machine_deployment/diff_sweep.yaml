# Each combination is compared with each optional upstream behaviour enabled and disabled.
name: one failure
system: machine-deployment
replicas: 1..5
maxSurge: 0..2
maxUnavailable: 0..2
environment: {failures: 0..1, staleCache: false}
---
name: wide limits
system: machine-deployment
replicas: [4, 7]
maxSurge: [0, 3]
maxUnavailable: [0, 3]
environment: {staleCache: false}
---
name: percentages
system: machine-deployment
replicas: 0..9
maxSurge: [0%, 25%]
maxUnavailable: [0%, 25%]
environment: {staleCache: false}
---
name: large
system: machine-deployment
replicas: [20, 100]
maxSurge: 0..1
maxUnavailable: 0..1
environment: {staleCache: false}
---
name: broken Machines
system: machine-deployment
replicas: 1..4
startUnavailable: [1, 2, all]
maxSurge: 0..2
maxUnavailable: 0..2
environment: {brokenTemplate: [false, true], staleCache: false}
---
name: one edit
system: machine-deployment
replicas: 1..3
maxSurge: 0..2
maxUnavailable: 0..2
environment: {edits: 1, editKinds: [template, rollback, scale, pause], brokenTemplate: [false, true], staleCache: false}
---
name: one edit at five replicas
system: machine-deployment
replicas: 5
maxSurge: 1
maxUnavailable: 0..1
environment: {edits: 1, staleCache: false}
---
name: one edit and one failure
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment: {failures: 1, edits: 1, editKinds: [template, rollback, scale, pause], staleCache: false}
---
name: one edit and broken Machines
system: machine-deployment
replicas: 3
startUnavailable: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment: {edits: 1, staleCache: false}
---
name: two edits
system: machine-deployment
replicas: 1
maxSurge: 0..2 # at replicas 0, two paused MachineSets each keep a Machine only with maxSurge 2
maxUnavailable: 0..1
environment: {edits: 2, editKinds: all, staleCache: false}
---
name: two edits at two replicas
system: machine-deployment
replicas: 2
environment: {edits: 2, editKinds: all, staleCache: false}
---
name: sets that cannot create
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment: {cannotCreate: true, edits: 1, editKinds: [template, rollback], staleCache: false}
---
name: ready before available
system: machine-deployment
replicas: 1..3
maxSurge: 0..1
maxUnavailable: 0..1
environment: {readyBeforeAvailable: true, brokenTemplate: [false, true], staleCache: false}
---
name: stale caches
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment: {staleCache: true, failures: 0..1}
---
name: deletions by the user
system: machine-deployment
planner: capi-ondelete
replicas: 1..3
environment: {failures: 0..1, readyBeforeAvailable: [false, true], staleCache: false}
---
name: deletions by the user and one edit
system: machine-deployment
planner: capi-ondelete
replicas: 1..2
environment: {edits: 1, editKinds: [template, rollback, scale, pause], cannotCreate: [false, true], staleCache: false}
---
name: deletions by the user and stale caches
system: machine-deployment
planner: capi-ondelete
replicas: 1
environment: {staleCache: true}
---
name: in-place updates
system: machine-deployment
planner: capi-inplace
replicas: 1..3
maxSurge: 0..2
maxUnavailable: 0..2
environment: {failures: 0..1, brokenTemplate: [false, true], updatable: any, staleCache: false}
---
name: in-place updates and one edit
system: machine-deployment
planner: capi-inplace
replicas: 1..2
maxSurge: 0..2
maxUnavailable: 0..1
environment: {edits: 1, editKinds: [template, rollback, scale, pause], staleCache: false}
---
name: in-place updates and sets that cannot create
system: machine-deployment
planner: capi-inplace
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment: {cannotCreate: true, readyBeforeAvailable: true, staleCache: false}
