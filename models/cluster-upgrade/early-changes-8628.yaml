# https://github.com/kubernetes-sigs/cluster-api/pull/8628
# A new MachineDeployment was created at the topology's version before the control plane was
# upgraded. A changed template was applied to one with a pending upgrade, which caused two rollouts.
system: cluster-upgrade
delayChanges: false
templateChanged: true
machineDeployments: [{name: a}]
environment:
  edits: 1
  editKinds: add
expect:
  control-plane-first: violated
  one-rollout: violated
