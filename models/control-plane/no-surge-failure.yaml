# Current controller. With maxSurge 0, three replicas scale down to two etcd voters, and a failure
# in that state deadlocks the rollout.
system: control-plane
maxSurge: 0
environment: {failures: 1, failureKind: host}
expect:
  converges: violated
