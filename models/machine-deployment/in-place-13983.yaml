# https://github.com/kubernetes-sigs/cluster-api/pull/13983
# The first maxSurge replicas of any scale-up counted as surge, so a scale-up waited for the updates
# in progress. The rollout still completes, so converges cannot detect this.
system: machine-deployment
planner: capi-inplace@before-max-surge-fix
replicas: 2
maxSurge: 2
maxUnavailable: 1
environment:
  edits: 1
  editKinds: scale
  staleCache: false
expect:
  restores-capacity: violated
