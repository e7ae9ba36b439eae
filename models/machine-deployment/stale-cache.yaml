# Stale informer caches alone violate no property: each controller waits to observe its own writes.
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment:
  failures: 1
  staleCache: true
  deletionOrder: unhealthy-first
  revisionLag: false
