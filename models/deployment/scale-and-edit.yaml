# After a scale-up and a template edit, a pod that the status does not report yet counts as unavailable,
# and its ReplicaSet is scaled down. At 4 replicas, a template edit followed by a scale-down also
# deadlocks, as in scale-wedge.yaml.
system: deployment
environment: {edits: 2, editKinds: all, brokenTemplate: true, staleCache: false}
expect:
  availability-floor: violated
  halts-when-broken: violated
