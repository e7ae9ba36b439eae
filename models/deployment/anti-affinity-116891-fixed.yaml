# With maxUnavailable 1, deleting an old pod frees a node.
# https://github.com/kubernetes/kubernetes/issues/116891
system: deployment
replicas: 1..4
from: {placement: anti-affinity-all}
to: {placement: anti-affinity-all, maxUnavailable: 1}
