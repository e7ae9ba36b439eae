# `one-step` from anti-affinity-all deadlocks when the surge pod is unschedulable on every node.
# https://github.com/openshift/cluster-ingress-operator/commit/c31f498570
system: deployment
replicas: 1..12
nodes: 12..16
from:
  placement: [none, anti-affinity-all]
  maxSurge: 0
  maxUnavailable: [1, 2, "25%", "50%"]
to:
  placement: anti-affinity-same-revision
  maxSurge: [1, 2, "25%", "100%"]
  maxUnavailable: [0, 1, 2, "25%", "50%"]
migration: [two-step-observed, one-step]
