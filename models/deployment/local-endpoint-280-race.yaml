# If the old ReplicaSet deletes late, the next surge pod is bound first. Two nodes then have equal pod
# counts, and the ReplicaSet may delete the old pod on the node whose new pod is not ready.
# https://github.com/openshift/cluster-ingress-operator/pull/280
system: deployment
replicas: 2
from: {placement: anti-affinity-same-revision}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
promises: {node-keeps-endpoint: true}
expect:
  node-keeps-endpoint: violated
