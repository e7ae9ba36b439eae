# Parallel replaces the broken pod if the MaxUnavailableStatefulSet feature gate is disabled.
# https://github.com/kubernetes/kubernetes/issues/67250
system: stateful-set
replicas: 2
policy: Parallel
environment: {brokenTemplate: true, edits: 1, editKinds: rollback}
