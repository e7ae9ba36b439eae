# An old pod that is not ready counts against maxUnavailable.
# https://github.com/kubernetes/kubernetes/issues/123232
system: daemon-set
environment: {brokenTemplate: true, edits: 2}
