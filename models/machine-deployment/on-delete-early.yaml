# If a Machine is deleted before its MachineSet has disable-machine-create, the old MachineSet
# replaces it. The status omits that replacement, so the planner replaces the Machine a second time.
system: machine-deployment
planner: capi-ondelete
replicas: 1
expect:
  surge-bound: violated
  availability-floor: violated
