system: daemon-set
maxSurge: 0..1
environment: {brokenTemplate: true, edits: 1, editKinds: rollback}
