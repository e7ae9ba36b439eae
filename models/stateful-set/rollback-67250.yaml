# Under OrderedReady the current controller updates no pod while one is unready, so a rollback cannot replace a broken pod.
# https://github.com/kubernetes/kubernetes/issues/67250
system: stateful-set
replicas: 2
environment: {brokenTemplate: true, edits: 1, editKinds: rollback}
expect:
  converges: violated
