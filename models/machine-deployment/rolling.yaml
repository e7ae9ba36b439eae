# Without failures and edits, the current planner satisfies every property, for any deletion order and
# status lag. For a failure, see deletion-order.yaml and revision-lag.yaml.
system: machine-deployment
replicas: 1..4
maxSurge: 0..2
maxUnavailable: 0..2
expect:
  reaches-surge: reached
  reaches-floor: reached
  finishes: reached
