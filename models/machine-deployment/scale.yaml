# A scale edit violates no bound: each bound uses the replicas that the controllers last observed.
system: machine-deployment
replicas: 1..3
maxSurge: 0..1
maxUnavailable: 0..1
environment:
  edits: 1
  editKinds: scale
  deletionOrder: unhealthy-first
  staleCache: false
