# The slot is kept until every kubelet reports the new version.
system: cluster-upgrade
detail: [summary, machines]
machineDeployments:
  - {name: a, strategy: in-place, maxUnavailable: 1}
  - {name: b, strategy: in-place, maxUnavailable: 1}
