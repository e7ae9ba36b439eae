system: deployment
replicas: 2
nodes: 2
from: &from {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {<<: *from, placement: host-port, maxSurge: 1}
migration: two-step
