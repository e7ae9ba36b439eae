system: daemon-set
nodes: [1, 4]
maxUnavailable: [1, "30%"]
placement: host-port
environment: {failures: 1}
expect:
  reaches-floor: reached
  finishes: reached
