# In-place updates satisfy both bounds and complete, for any MachineSets that the update extension
# accepts. With a failure, this requires the two assumptions of failure.yaml.
system: machine-deployment
planner: capi-inplace
replicas: 1..3
maxSurge: 0..2
maxUnavailable: 0..1
environment:
  failures: 0..1
  updatable: any
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
expect:
  updates-in-place: reached
