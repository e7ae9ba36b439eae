# With the fix, only Machines above replicas count as surge, so the scale-up is not delayed.
system: machine-deployment
planner: capi-inplace
replicas: 2
maxSurge: 2
maxUnavailable: 1
environment:
  edits: 1
  editKinds: scale
  staleCache: false
