# The one-step migration converges if a spare node exists.
system: deployment
replicas: 1..4
nodes: 5
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: one-step
