system: machine-deployment
name: sweep
planner: [capi-rolling, capi-inplace]
replicas: 1..2
maxSurge: "25%"
maxUnavailable: 0
startUnavailable: all
environment: {failures: 1, edits: 1, editKinds: all, brokenTemplate: false, deletionOrder: any}
expect: {surge-bound: violated}
