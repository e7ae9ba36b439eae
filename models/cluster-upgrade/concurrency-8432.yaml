# https://github.com/kubernetes-sigs/cluster-api/pull/8432
# No MachineDeployment got the new version while another was rolling out, so concurrent upgrades
# never reached 3.
system: cluster-upgrade
slotRule: before-8432
concurrency: 3
machineDeployments: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}]
expect:
  reaches-concurrency: unreached
