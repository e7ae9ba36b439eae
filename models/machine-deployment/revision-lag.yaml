# Until the revision annotation is updated, the old MachineSet still replaces a failed Machine. Its
# status omits the replacement, so the planner also scales up the new MachineSet.
system: machine-deployment
replicas: 2
environment:
  failures: 1
  deletionOrder: unhealthy-first
expect:
  surge-bound: violated
