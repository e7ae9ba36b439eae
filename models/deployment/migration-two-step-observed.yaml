# Requiring the current observedGeneration in the status removes the race.
system: deployment
replicas: 1..6
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: two-step-observed
environment: {staleCache: [false, true]}
