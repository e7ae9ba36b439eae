# The surge pod shares a node with an old pod, and the ReplicaSet deletes from the node with the most
# pods. This holds only if that deletion precedes the next binding; local-endpoint-280-race.yaml removes
# that assumption.
# https://github.com/openshift/cluster-ingress-operator/pull/280
system: deployment
replicas: 1..4
nodes: 4..5
from: {placement: anti-affinity-same-revision}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
promises: {node-keeps-endpoint: true}
environment: {slowDeletion: false}
