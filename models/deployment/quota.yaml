# Up to 3 replicas, maxUnavailable resolves to 0, so a quota equal to replicas rejects the surge pod.
system: deployment
replicas: 2..3
scheduling:
  quotas: [{name: team, resource: pods, hard: 3}]
expect:
  converges: violated
