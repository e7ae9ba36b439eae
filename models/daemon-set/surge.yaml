system: daemon-set
nodes: 3
maxSurge: 1..2
environment: {failures: 1}
expect:
  reaches-surge: reached
  finishes: reached
