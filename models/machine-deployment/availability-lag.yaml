# A deleting Machine is reported available for about a second. After a rollback its MachineSet is
# scaled up again and the planner counts that Machine twice, so availability drops to 0.
system: machine-deployment
replicas: 2
maxSurge: 1
maxUnavailable: 1
environment:
  edits: 1
  editKinds: rollback
  staleCache: false
  deletionOrder: unhealthy-first
expect:
  availability-floor: violated
  surge-bound: violated # as in template-edit.yaml
