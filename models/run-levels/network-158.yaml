# https://github.com/openshift/cluster-network-operator/pull/158
# At level 07 the network, whose rollout disrupts every node, was updated before the API server.
system: run-levels
manifests:
  - 0000_07_network_00_operator.yaml
  - 0000_20_kube-apiserver_00_operator.yaml
  - 0000_80_machine-config_00_operator.yaml
order:
  - {first: kube-apiserver, then: network}
  - {first: network, then: machine-config}
environment: {failures: 0..1, deadlines: 0..1}
expect:
  order-kept: violated
