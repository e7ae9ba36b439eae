# A rollback can violate availability-floor. The status of v1 still counts a deleted pod, and once v1 is
# the new ReplicaSet again, the controller scales down v2 based on that status.
system: deployment
replicas: 1..3
environment: {edits: 1, editKinds: rollback, staleCache: false}
expect:
  availability-floor: violated
