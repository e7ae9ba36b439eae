# Small models, because each planner input costs a full reconcile of several milliseconds.
name: edits
system: machine-deployment
planner: [capi-rolling, capi-ondelete, capi-inplace@before-max-surge-fix]
replicas: 1
environment: {edits: 1, editKinds: [template, rollback, pause], staleCache: false}
---
name: pauses
system: machine-deployment
planner: [capi-rolling, capi-ondelete]
replicas: 2
environment: {edits: 1, editKinds: pause, staleCache: false}
---
name: a failure
system: machine-deployment
replicas: 2
environment: {failures: 1, deletionOrder: unhealthy-first, staleCache: false}
---
name: slow and blocked sets
system: machine-deployment
replicas: 2
environment: {readyBeforeAvailable: true, cannotCreate: true, staleCache: false}
