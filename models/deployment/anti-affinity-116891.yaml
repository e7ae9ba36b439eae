# Up to 3 replicas, 25%/25% resolves to maxSurge 1 and maxUnavailable 0. With one pod per node and no
# spare node, the surge pod is unschedulable.
# https://github.com/kubernetes/kubernetes/issues/116891
system: deployment
replicas: 1..4
from: {placement: anti-affinity-all}
to: {placement: anti-affinity-all}
expect:
  converges: violated
