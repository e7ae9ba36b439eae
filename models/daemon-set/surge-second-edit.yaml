# Of two old pods on a node, the current controller retains the older, even if only the newer is ready.
system: daemon-set
nodes: 1
maxSurge: 1
environment: {failures: 1, edits: 1}
expect:
  availability-floor: violated
