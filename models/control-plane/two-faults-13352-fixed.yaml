# While a remediation is in progress, the two safety checks suffice for a new Machine.
# https://github.com/kubernetes-sigs/cluster-api/pull/13352
system: control-plane
rollout: false
startFailed: [api-server, api-server]
