# Routers on the host network with the default strategy: the surge pod's host ports conflict on every
# node.
# https://github.com/openshift/cluster-ingress-operator/pull/219
system: deployment
replicas: 2
from: {placement: host-port}
to: {placement: host-port}
expect:
  converges: violated
