# https://github.com/kubernetes-sigs/cluster-api/pull/12830
# Each reconcile wrote an old MachineSet's count of non-deleting Machines as its spec, then removed
# the excess. After a scale-down, a reconcile that ran before the deletion scaled it up again.
system: machine-deployment
planner: capi-ondelete@before-12830
replicas: 3
environment:
  edits: 1
  editKinds: scale
  earlyDeletes: false
  staleCache: false
expect:
  old-sets-never-grow: violated
  availability-floor: violated # not this bug: see on-delete-12830-fixed.yaml
