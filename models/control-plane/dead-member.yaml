# Current controller. Its quorum check counts a failed member as healthy, so it remediates a Machine
# that is needed for quorum. etcd rejects the member removal, and the Machine stays at the
# pre-terminate hook, which blocks remediation of the failed Machine.
system: control-plane
rollout: false
startFailed: [api-server, host]
startMarked: 1
expect:
  converges: violated
