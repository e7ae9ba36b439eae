system: stateful-set
replicas: 3
strategy: OnDelete
environment: {evictions: 1}
