# Only Machines older than their template's version occupy a slot, so the upgrade replaces a Machine
# that cannot join.
system: cluster-upgrade
slotRule: [before-13876, current]
detail: [summary, machines]
machineDeployments: [{name: a}]
environment:
  failures: 1
  preflightChecks: [false, true]
