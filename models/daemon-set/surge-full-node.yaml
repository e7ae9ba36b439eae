# One node has capacity for only one pod, which deadlocks the rollout.
system: daemon-set
maxSurge: 1
scheduling:
  pod: {requests: {cpu: 500}}
  nodes: [{name: large, room: {cpu: 4000}}, {name: small, room: {cpu: 800}}]
expect:
  converges: violated
