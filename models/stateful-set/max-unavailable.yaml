system: stateful-set
replicas: 4
policy: [OrderedReady, Parallel]
maxUnavailable: [1, "50%"]
partition: 0..1
environment: {failures: 1}
expect:
  reaches-floor: reached
