system: machine-deployment
replicas: 1..2
maxSurge: 1
maxUnavailable: 0
environment: {staleCache: false}
