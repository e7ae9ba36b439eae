# With a rollback, the current planner violates availability-floor. The MachineSet that is scaled up
# again still reports a deleting Machine as available, and the planner counts it twice.
system: machine-deployment
replicas: 1..2
maxSurge: 1..2
environment:
  edits: 1
  editKinds: rollback
expect:
  availability-floor: violated
  surge-bound: violated # as in template-edit.yaml
