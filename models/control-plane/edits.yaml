system: control-plane
maxSurge: 0..1
environment: {edits: 1, editKinds: all}
