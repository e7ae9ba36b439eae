# Current controller. Remediating the last old Machine needs no replacement, so the
# remediation-in-progress annotation is never removed and blocks the next remediation.
system: control-plane
replicas: 3
environment: {failures: 2, failureKind: node, crashes: false}
expect:
  converges: violated
