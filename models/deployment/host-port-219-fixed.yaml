# With maxSurge 0, a maxUnavailable of 25% that rounds to 0 becomes 1, so an old pod is deleted first.
# https://github.com/openshift/cluster-ingress-operator/pull/219
system: deployment
replicas: 1..4
from: {placement: host-port}
to: {placement: host-port, maxSurge: 0, maxUnavailable: "25%"}
