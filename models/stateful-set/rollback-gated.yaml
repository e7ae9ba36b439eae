# With the MaxUnavailableStatefulSet feature gate enabled, the broken pod exhausts maxUnavailable, so the current controller never replaces it.
system: stateful-set
replicas: 2
policy: Parallel
maxUnavailable: 1
environment: {brokenTemplate: true, edits: 1, editKinds: rollback}
expect:
  converges: violated
