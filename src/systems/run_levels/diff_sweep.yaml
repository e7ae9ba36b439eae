name: levels, components and Jobs
system: run-levels
mode: [update, install]
manifests:
  - {file: 0000_10_a_0.yaml, kind: [ConfigMap, Job]}
  - {file: [0000_10_a_1.yaml, 0000_10_b_0.yaml, 0000_20_a_0.yaml], kind: [ConfigMap, Job]}
  - {file: [0000_10_b_1.yaml, 0000_20_b_0.yaml, 0000_20_c_0.yaml], kind: [ConfigMap, Job]}
  - {file: [0000_20_c_1.yaml, 0000_30_c_0.yaml], kind: [ConfigMap, Job]}
  - {file: [0000_20_d_0.yaml, 0000_30_d_0.yaml, 0000_40_d_0.yaml], kind: [ConfigMap, Job]}
order: [{first: 0000_10_a_0.yaml, then: d}]
---
name: odd names
system: run-levels
manifests:
  - [0000_05_a_0.yaml, 0000_5_a_0.yaml, 0000_100_a_0.yaml]
  - [0000_05_b-c_0.yaml, 0000_05_b--c_0.yaml, 0000_05_b.c_0.yaml, 0000_05_B_0.yaml, 0000_05_b.yaml]
  - [0000_05_d_0.yaml, 0000_5_d_0.yaml, 0000_x_d_0.yaml, 0000__d_0.yaml]
  - [0000_50_e_0.yaml, unnumbered.yaml]
---
name: a release
system: run-levels
mode: [update, install, reconcile]
policy: standard
manifests:
  - {file: 0000_10_config_00_namespace.yaml, kind: Namespace, name: config}
  - {file: 0000_20_kube-apiserver_00_operator.yaml, kind: Deployment, namespace: config}
  - {file: 0000_20_kube-apiserver_01_status.yaml, kind: ClusterOperator}
  - 0000_25_kube-controller-manager_00_operator.yaml
  - 0000_25_kube-scheduler_00_operator.yaml
  - {file: 0000_50_migrator_00_run.yaml, kind: [ConfigMap, Job]}
  - {file: 0000_70_network_00_operator.yaml, kind: DaemonSet}
  - {file: 0000_70_network_01_status.yaml, kind: ClusterOperator}
  - 0000_80_machine-config_00_operator.yaml
environment: {failures: 0..1, deadlines: 0..1}
