# https://github.com/openshift/cluster-network-operator/pull/158
# An install ignores run levels. At level 07 or 70, the network backs off until its dependencies exist.
system: run-levels
mode: install
manifests:
  - 0000_07_network_00_operator.yaml
  - 0000_20_kube-apiserver_00_operator.yaml
  - 0000_80_machine-config_00_operator.yaml
needs:
  - {component: network, needs: kube-apiserver}
  - {component: machine-config, needs: network}
environment: {failures: 0..1, deadlines: 0..1}
---
system: run-levels
mode: install
manifests:
  - 0000_70_network_00_operator.yaml
  - 0000_20_kube-apiserver_00_operator.yaml
  - 0000_80_machine-config_00_operator.yaml
needs:
  - {component: network, needs: kube-apiserver}
  - {component: machine-config, needs: network}
environment: {failures: 0..1, deadlines: 0..1}
