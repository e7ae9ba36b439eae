# With the fix, a Machine marked for remediation is deleted instead of moved, and the rollout
# completes.
system: machine-deployment
planner: capi-inplace
replicas: 1..3
maxSurge: 1
maxUnavailable: 1
startUnavailable: [1, all]
environment:
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
