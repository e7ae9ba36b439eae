# With the fix, every strategy rewrites the disable-machine-create annotation, so the rollback
# completes.
system: machine-deployment
planner: capi-ondelete
replicas: 1
environment:
  edits: 1
  editKinds: rollback
  strategyChanges: 1
  staleCache: false
  earlyDeletes: false
expect:
  finishes: reached
  availability-floor: violated # not this bug: OnDelete removes the surge from the old MachineSet
