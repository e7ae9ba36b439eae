system: daemon-set
strategy: OnDelete
environment: {evictions: 1}
