//! Kinds whose presence alone cannot change a verdict.

/// API groups that do not create, size or schedule pods. An entry includes its subgroups.
const HARMLESS_GROUPS: &str = "
    admissionregistration.k8s.io apiextensions.k8s.io apiregistration.k8s.io
    authorization.k8s.io certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io
    flowcontrol.apiserver.k8s.io migration.k8s.io networking.k8s.io networking.x-k8s.io
    scheduling.k8s.io storage.k8s.io secrets-store.csi.x-k8s.io externaldns.k8s.io
    cluster.x-k8s.io ipam.metal3.io azure.com k-orc.cloud services.k8s.aws elbv2.k8s.aws
    cnrm.cloud.google.com networking.gke.io monitoring.googleapis.com
    monitoring.coreos.com grafana.com grafana.integreatly.org operator.victoriametrics.com
    cert-manager.io external-secrets.io secrets.hashicorp.com bitnami.com
    networking.istio.io security.istio.io telemetry.istio.io linkerd.io cilium.io
    projectcalico.org projectcontour.io traefik.io traefik.containo.us konghq.com
    gateway.envoyproxy.io k8s.nginx.org getambassador.io metallb.io k8s.cni.cncf.io velero.io
    authorization.openshift.io build.openshift.io console.openshift.io image.openshift.io
    oauth.openshift.io project.openshift.io route.openshift.io security.openshift.io
    user.openshift.io cloudcredential.openshift.io";

/// Harmless kinds in API groups that also have kinds relevant to rollouts. Workload readers look up
/// the objects that affect a workload, such as Nodes and autoscalers.
const HARMLESS_KINDS: &str = "
    ConfigMap Endpoints Event Namespace PersistentVolume PodTemplate Secret Service ServiceAccount
    Ingress NetworkPolicy PodSecurityPolicy ControllerRevision Role RoleBinding ClusterRole
    ClusterRoleBinding CustomResourceDefinition
    Node Pod ReplicaSet Job CronJob PersistentVolumeClaim ResourceQuota HorizontalPodAutoscaler
    PodDisruptionBudget
    AnalysisTemplate ClusterAnalysisTemplate AppProject TriggerAuthentication Kustomization
    ClusterTriggerAuthentication ScaledObject VerticalPodAutoscaler Canary";

/// Suffixes of kinds that have their own rollouts, or that generate manifests which do.
const ROLLOUT_KIND_SUFFIXES: &str = "
    DeploymentConfig MachineDeployment Rollout CloneSet MachinePool
    ControlPlane MachineConfigPool ControlPlaneMachineSet ReplicationController
    Prometheus PrometheusAgent Alertmanager ThanosRuler HelmRelease Application ApplicationSet";

/// Whether `kind` in `group` is listed as unable to change a verdict. The caller must still check
/// for references to a checked workload and for mutating admission.
pub fn is_harmless(group: &str, kind: &str) -> bool {
    let matches_group = |known| group == known || group.ends_with(&format!(".{known}"));
    HARMLESS_GROUPS.split_whitespace().any(matches_group)
        || HARMLESS_KINDS.split_whitespace().any(|known| known == kind)
}

/// Whether `kind` has a rollout, which a user could assume was checked.
pub fn has_rollout(kind: &str) -> bool {
    let mut suffixes = ROLLOUT_KIND_SUFFIXES.split_whitespace();
    suffixes.any(|suffix| kind.ends_with(suffix))
}
