# The new pod needs the old pod's host port, and the old pod is not deleted until the new pod is ready.
system: daemon-set
maxSurge: 1
placement: host-port
expect:
  converges: violated
