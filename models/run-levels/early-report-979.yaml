# https://github.com/openshift/cluster-network-operator/pull/979
# The operator reported the new version at startup, so nodes were rebooted while the network was still
# rolling out.
system: run-levels
reportsEarly: [network]
manifests:
  - {file: 0000_70_network_03_deployment.yaml, kind: Deployment}
  - {file: 0000_70_network_05_clusteroperator.yaml, kind: ClusterOperator}
  - {file: 0000_80_machine-config_04_deployment.yaml, kind: Deployment}
  - {file: 0000_80_machine-config_06_clusteroperator.yaml, kind: ClusterOperator}
order: [{first: network, then: machine-config}]
environment: {failures: 0..1, deadlines: 0..1}
expect:
  order-kept: violated
