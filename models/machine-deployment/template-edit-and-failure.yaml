# With a failure and a template edit, the current planner violates availability-floor. A new Machine
# has replaced the failed one but is not yet reported, so its MachineSet is scaled down as if empty.
system: machine-deployment
replicas: 2
maxSurge: 1
environment:
  failures: 1
  edits: 1
  staleCache: false
expect:
  availability-floor: violated
  surge-bound: violated # as in template-edit.yaml
