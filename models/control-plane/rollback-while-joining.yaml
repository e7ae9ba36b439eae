# Current controller. The second Machine is a voter without a Node when a rollback selects it for
# deletion. The controller matches no etcd member to it and removes its pre-terminate hook, which
# leaves 1 of 2 voters running.
system: control-plane
replicas: 1
environment: {edits: 1, editKinds: rollback}
expect:
  keeps-quorum: violated
  converges: violated
