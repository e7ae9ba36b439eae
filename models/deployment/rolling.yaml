# A Deployment without placement rules satisfies every property, even if a pod fails during the rollout.
system: deployment
replicas: 1..6
environment: {failures: 1, staleCache: false}
