# https://github.com/kubernetes-sigs/cluster-api/pull/11415
# OnDelete sets disable-machine-create on old MachineSets, and only OnDelete removed it. After a
# switch to RollingUpdate and a rollback, the current MachineSet could never create a Machine.
system: machine-deployment
planner: capi-ondelete
replicas: 1
environment:
  edits: 1
  editKinds: rollback
  strategyChanges: 1
  liftNoCreate: false
  staleCache: false
  earlyDeletes: false
expect:
  converges: violated
  availability-floor: violated # not this bug: OnDelete removes the surge from the old MachineSet
