system: stateful-set
replicas: [1, 3]
policy: [OrderedReady, Parallel]
rollingUpdateBlock: [true, false]
placement: anti-affinity-all
expect:
  reaches-floor: reached
  finishes: reached
