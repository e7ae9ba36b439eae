# The new pod may be scheduled on the other node, and wait for a volume that the old pod never detaches.
system: deployment
nodes: 2
to: {strategy: [rolling-update, recreate]}
scheduling:
  pod:
    volumes: [{name: data, access: ReadWriteOnce}]
expect:
  converges: violated
