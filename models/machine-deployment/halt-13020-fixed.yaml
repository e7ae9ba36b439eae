# With the fix, a broken template halts the rollout for any number of failed old Machines.
system: machine-deployment
replicas: 3
maxSurge: 0..1
maxUnavailable: 0..1
startUnavailable: 0..3
environment:
  brokenTemplate: true
  deletionOrder: unhealthy-first
  revisionLag: false
  staleCache: false
expect:
  finishes: unreached
