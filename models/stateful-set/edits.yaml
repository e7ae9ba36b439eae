system: stateful-set
replicas: 3
environment: {edits: 1, editKinds: all}
