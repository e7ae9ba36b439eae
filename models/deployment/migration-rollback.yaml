# A rollback deadlocks even two-step-observed. The operator's condition holds once the status reports only
# pods of v1, and it then enables a surge that their anti-affinity makes unschedulable.
system: deployment
replicas: 2
from: {placement: anti-affinity-all, maxSurge: 0, maxUnavailable: "25%"}
to: {placement: anti-affinity-same-revision, maxSurge: 1, maxUnavailable: 0}
migration: two-step-observed
environment: {edits: 1, editKinds: rollback, brokenTemplate: true, staleCache: true}
expect:
  converges: violated
