# With a pause, the current planner violates surge-bound. A paused MachineDeployment still scales its
# MachineSets, and reads only their specs, so deleting Machines do not count towards maxSurge.
system: machine-deployment
replicas: 1..2
maxSurge: 0..1
maxUnavailable: 0..1
environment:
  edits: 1
  editKinds: pause
expect:
  surge-bound: violated
  availability-floor: violated # as in deletion-order.yaml
