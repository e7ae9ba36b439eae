# Rolling updates with no placement rule, with failures and under a broken template.
system: deployment
replicas: 1..10
to: {maxSurge: [0, 1, 3, "25%"], maxUnavailable: [0, 1, "25%"]}
environment:
  failures: 0..1
  brokenTemplate: [false, true]
  staleCache: false
---
system: deployment
replicas: 1..5
to: {strategy: [rolling-update, recreate]}
environment: {failures: 1, staleCache: true}
---
# With one spare node, the default strategy completes under every placement rule.
system: deployment
replicas: 1..5
nodes: 6
from: {placement: [anti-affinity-all, anti-affinity-same-revision, host-port]}
to: {placement: [anti-affinity-all, anti-affinity-same-revision, host-port]}
environment: {failures: 0..1, staleCache: false}
---
# The two-step migration on a cluster without spare nodes.
system: deployment
replicas: 1..10
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: two-step-observed
environment: {staleCache: [false, true]}
---
# Production replica counts, with one pod per node.
system: deployment
replicas: [12, 20, 30]
from: {placement: anti-affinity-all}
to: {placement: anti-affinity-all}
environment: {failures: 1, staleCache: false}
---
# With spare capacity in each zone, a zone topology spread constraint never deadlocks.
system: deployment
replicas: 1..4
nodes: 6
scheduling:
  zones: 2..3
  room: {cpu: 2000}
  pod:
    requests: {cpu: 1000}
    spread: [{topology: zone, selects: [same-revision], maxSkew: 1}]
environment: {failures: 0..1, staleCache: false}
