# A template edit or a pause during the rollout of a working or broken template. For scale edits, see
# scale-down.yaml.
system: deployment
replicas: 1..5
environment: {edits: 1, editKinds: [template, pause], brokenTemplate: [false, true], staleCache: false}
