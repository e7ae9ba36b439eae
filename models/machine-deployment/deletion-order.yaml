# To break a deadlock, the planner scales down a MachineSet that has a failed Machine, and assumes
# that this Machine is deleted. If the MachineSet deletes a healthy one instead, as it may when the
# failed one's Node is unreachable, availability-floor is violated. Upstream accepts this.
system: machine-deployment
replicas: 2
environment:
  failures: 1
  revisionLag: false
expect:
  availability-floor: violated
