# https://github.com/kubernetes-sigs/cluster-api/pull/13876
# Slot usage was computed from the Machines' specs, which an in-place update rewrites when it
# starts. The next MachineDeployment started while the first was still updating.
system: cluster-upgrade
slotRule: before-13876
detail: [summary, machines]
machineDeployments:
  - {name: a, strategy: in-place, maxUnavailable: 1}
  - {name: b, strategy: in-place, maxUnavailable: 1}
expect:
  concurrency-bound: violated
