# The released operator writes the template first, and the strategy once the status reports that every pod
# is updated. The stale status from before the first write also reports that, which causes the same
# deadlock as migration-one-step.yaml.
# https://github.com/openshift/cluster-ingress-operator/commit/c31f498570
system: deployment
replicas: 1..4
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: two-step
expect:
  converges: violated
