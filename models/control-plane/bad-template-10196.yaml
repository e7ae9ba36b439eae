# After a broken template is corrected, scale-down selects the healthy Machine, and the broken
# Machine fails the preflight check.
# https://github.com/kubernetes-sigs/cluster-api/pull/10196
system: control-plane
planner: capi-control-plane@before-10196
replicas: 1
healthCheck: false
environment: {brokenTemplate: true, edits: 1}
expect:
  converges: violated
  draining-keeps-member: violated # Fixed later, by #11137.
