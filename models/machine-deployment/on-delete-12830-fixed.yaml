# With the fix, an old MachineSet only scales down. A scale edit still violates availability-floor:
# the excess is removed from the old MachineSet even if its replacement Machines are not yet
# available.
system: machine-deployment
planner: capi-ondelete
replicas: 3
environment:
  edits: 1
  editKinds: scale
  earlyDeletes: false
  staleCache: false
expect:
  availability-floor: violated
