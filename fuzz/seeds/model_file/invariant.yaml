system: machine-deployment
invariants:
  within-surge: machines <= replicas + maxSurge && (available > 0 || failed % 2 == 1)
