# A terminating pod does not count against maxSurge, so it runs concurrently with its replacement even
# with maxSurge 0. This is documented behaviour.
# https://github.com/kubernetes/kubernetes/issues/107920
system: deployment
replicas: 1..2
to: {maxSurge: 0, maxUnavailable: 1}
promises: {terminating-within-surge: true}
expect:
  terminating-within-surge: violated
