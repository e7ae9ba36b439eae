# A scale-down to exactly the size of the only active ReplicaSet deadlocks the rollout. That ReplicaSet
# needs no write, so its desired-replicas annotation stays outdated and every reconcile is scaling-only.
# From 5 replicas, the scale-down can also violate availability-floor.
system: deployment
replicas: [2, 5]
to: {maxSurge: 0, maxUnavailable: 1}
environment: {edits: 1, editKinds: scale, staleCache: false}
expect:
  converges: violated
  availability-floor: violated
