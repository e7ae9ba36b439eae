# Current controller, with an etcd version that rejects a new member while a voter is down. The
# Machine that cannot join is always remediated before the failed one, and so is each of its
# replacements.
system: control-plane
environment: {failures: 1, failureKind: host, joinNeedsAllVoters: true}
expect:
  converges: violated
