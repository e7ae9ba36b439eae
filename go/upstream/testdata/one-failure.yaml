system: machine-deployment
replicas: 2
maxSurge: 0
maxUnavailable: 1
environment: {failures: 1, deletionOrder: unhealthy-first, staleCache: false}
