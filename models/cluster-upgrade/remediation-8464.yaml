# https://github.com/kubernetes-sigs/cluster-api/pull/8464
# A MachineDeployment that was not fully ready occupied a slot, even at the old version. Its
# replacement for a failed Machine could not join the upgraded control plane, so it deadlocked on
# its own slot.
system: cluster-upgrade
slotRule: before-8464
detail: [summary, machines]
machineDeployments: [{name: a}]
environment:
  failures: 1
  preflightChecks: false
expect:
  converges: violated
