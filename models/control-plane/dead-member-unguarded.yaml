# Current controller. Without etcd's strict reconfiguration check, remediation causes quorum loss.
system: control-plane
rollout: false
startFailed: [api-server, host]
startMarked: 1
environment: {strictReconfigCheck: false}
expect:
  keeps-quorum: violated
  converges: violated
