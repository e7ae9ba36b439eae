# One pod per zone. For any node count, the surge pod needs replicas + 1 zones.
system: deployment
replicas: 2
nodes: 6
scheduling:
  zones: 2..3
  pod:
    antiAffinity: [{topology: topology.kubernetes.io/zone, selects: [same-revision, other-revisions]}]
expect:
  converges: violated
