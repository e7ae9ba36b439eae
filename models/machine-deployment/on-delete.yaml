# Under OnDelete the user deletes old Machines at any time, and each is replaced after its deletion.
# Both bounds hold only if no Machine is deleted early and the old MachineSet does not remediate: see
# on-delete-early.yaml and revision-lag.yaml.
system: machine-deployment
planner: [capi-ondelete, capi-ondelete@before-12830]
replicas: 1..3
environment:
  failures: 0..1
  earlyDeletes: false
  revisionLag: false
  staleCache: false
