# The standard order of a release, with an unprefixed file that defaults to level 50.
system: run-levels
policy: standard
mode: [update, install, reconcile]
image: console
manifests:
  - 0000_10_config-operator_00_operator.yaml
  - 0000_20_kube-apiserver-operator_00_operator.yaml
  - 0000_25_kube-controller-manager-operator_00_operator.yaml
  - 0000_25_kube-scheduler-operator_00_operator.yaml
  - 0000_30_openshift-apiserver-operator_00_operator.yaml
  - operator.yaml
  - 0000_70_cluster-network-operator_00_operator.yaml
  - 0000_70_dns-operator_00_operator.yaml
  - 0000_80_machine-config_00_operator.yaml
  - 0000_90_kube-apiserver-operator_00_servicemonitor.yaml
environment: {failures: 1, deadlines: 1}
