# OpenShift's router gets maxSurge and a per-revision anti-affinity in one write. The old pods'
# anti-affinity excludes the surge pod from every node, and no old pod can be deleted before it is ready.
# https://github.com/openshift/cluster-ingress-operator/commit/c31f498570
system: deployment
replicas: 1..4
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: one-step
expect:
  converges: violated
