# With preflight checks skipped, the current slot rule can exceed upgrade-concurrency. Remediation
# deletes the last Machine of a MachineDeployment as it gets the new version, which frees its slot,
# and its old MachineSet then creates a replacement at the old version.
system: cluster-upgrade
detail: [summary, machines]
machineDeployments: [{name: a}, {name: b}]
environment:
  failures: 1
  preflightChecks: false
expect:
  concurrency-bound: violated
