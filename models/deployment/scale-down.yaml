# A scale-down during a rollout is proportional to size and ignores readiness. From 4 replicas, it deletes
# a ready pod that minimum availability requires. From 5, it can scale up the new ReplicaSet while the
# status of the old one still counts deleted pods.
system: deployment
replicas: 3..5
environment: {edits: 1, editKinds: scale, brokenTemplate: [false, true], staleCache: false}
expect:
  surge-bound: violated
  availability-floor: violated
  halts-when-broken: violated
