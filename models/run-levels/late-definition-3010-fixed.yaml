# https://github.com/openshift/api/pull/3010
# The resource has the level and component of its CRD, and sorts after it.
system: run-levels
mode: [update, install, reconcile]
featureGates: [CredentialProvider]
manifests:
  - file: 0000_10_config-operator_02_provider.cr.yaml
    kind: ProviderConfig
    annotations: {release.openshift.io/feature-gate: CredentialProvider}
  - file: 0000_10_config-operator_01_providers.crd.yaml
    kind: CustomResourceDefinition
    defines: ProviderConfig
    annotations: {release.openshift.io/feature-gate: CredentialProvider}
  - 0000_20_kube-apiserver_00_operator.yaml
