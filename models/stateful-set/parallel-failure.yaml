# Under Parallel the current controller checks only higher ordinals, so it deletes a ready pod while a lower one is unready.
system: stateful-set
replicas: 3
policy: Parallel
environment: {failures: 1}
expect:
  availability-floor: violated
