# With a second template edit, the current planner violates surge-bound. A MachineSet creates a
# Machine but reports the earlier, empty list; the planner scales it down to 0 and scales up the
# newest one. availability-floor holds, which it did not before cluster-api #12812.
system: machine-deployment
replicas: 1..2
maxSurge: 1
maxUnavailable: 0..1
environment:
  edits: 1
  deletionOrder: unhealthy-first
  staleCache: false
expect:
  surge-bound: violated
