# https://github.com/openshift/api/pull/3010
# A feature-gated resource was at level 05 and its CRD at level 10. With the gate enabled, every sync of
# an update fails at 05 and never reaches 10. The other modes ignore run levels and are unaffected.
system: run-levels
mode: [update, install, reconcile]
featureGates: [CredentialProvider]
manifests:
  - file: 0000_05_config-operator_02_provider.cr.yaml
    kind: ProviderConfig
    annotations: {release.openshift.io/feature-gate: CredentialProvider}
  - file: 0000_10_config-operator_01_providers.crd.yaml
    kind: CustomResourceDefinition
    defines: ProviderConfig
    annotations: {release.openshift.io/feature-gate: CredentialProvider}
  - 0000_20_kube-apiserver_00_operator.yaml
expect:
  converges: violated
