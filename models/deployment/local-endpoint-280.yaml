# With maxSurge 0 and anti-affinity across revisions, a node's router pod is deleted before its
# replacement exists.
# https://github.com/openshift/cluster-ingress-operator/pull/280
system: deployment
replicas: 2
from: {placement: anti-affinity-all, maxSurge: 0}
to: {placement: anti-affinity-all, maxSurge: 0}
promises: {node-keeps-endpoint: true}
expect:
  node-keeps-endpoint: violated
