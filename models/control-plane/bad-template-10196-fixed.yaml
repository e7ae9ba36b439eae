# Scale-down prefers an outdated Machine with an unhealthy pod.
# https://github.com/kubernetes-sigs/cluster-api/pull/10196
system: control-plane
replicas: 1
healthCheck: false
environment: {brokenTemplate: true, edits: 1}
