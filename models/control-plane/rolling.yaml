# A rollout without faults or edits, with maxSurge 0 and 1.
system: control-plane
replicas: [1, 3]
maxSurge: 0..1
failureDomains: [0, 3]
expect:
  reaches-surge: reached
  finishes: reached
