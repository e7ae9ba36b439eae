# With maxSurge 1, three replicas recover from any single failure.
system: control-plane
environment: {failures: 1}
expect:
  remediates: reached
