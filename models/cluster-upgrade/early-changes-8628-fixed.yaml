# Creation waits for the control plane upgrade, and a MachineDeployment with a pending upgrade is
# not updated.
system: cluster-upgrade
templateChanged: true
machineDeployments: [{name: a}]
environment:
  edits: 1
  editKinds: add
