package suites

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const kubeProxyRepository = "registry.k8s.io/kube-proxy:"

// kcpScenario describes one scenario of the KubeadmControlPlane suite.
type kcpScenario struct {
	name     string
	replicas int32
	// withoutSurge sets maxSurge to 0 instead of 1.
	withoutSurge bool
	domainCount  int
	remediation  controlplanev1.KubeadmControlPlaneRemediationSpec
	edits        []reconcilers.Edit
	// rules are appended to kubeadmRules.
	rules       []reconcilers.Rule
	faults      reconcilers.Faults
	preemptions int
	inPlace     bool
	// backdatesRemediation adds backdateRemediation.
	backdatesRemediation bool
	violates             []string
}

func (scenario kcpScenario) build(gates FeatureGates) reconcilers.Scenario {
	built := reconcilers.Scenario{
		Name: scenario.name, Replicas: scenario.replicas, Objects: scenario.listObjects, Edits: scenario.edits,
		Environment: scenario.rules, Faults: scenario.faults, Preemptions: &scenario.preemptions, Violates: scenario.violates,
		Configure: newGateSetter(gates, map[string]bool{"InPlaceUpdates": scenario.inPlace}),
	}
	if scenario.backdatesRemediation {
		built.Webhooks = []reconcilers.Webhook{reconcilers.NewMutator(backdateRemediation)}
		built.Assumptions = []string{"the remediation's timestamp is earlier than the creation of its replacement"}
	}
	return built
}

func (scenario kcpScenario) listObjects(replicas int32) []client.Object {
	kcp := scenario.newKCP(replicas)
	cluster := &clusterv1.Cluster{Name: Cluster.Name}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: kcp.Name}
	cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "cluster.invalid", Port: 6443}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	cluster.Status.FailureDomains = []clusterv1.FailureDomain{{Name: "workers-only", ControlPlane: new(false)}}
	for index := range scenario.domainCount {
		cluster.Status.FailureDomains = append(cluster.Status.FailureDomains, clusterv1.FailureDomain{Name: fmt.Sprint("zone-", index), ControlPlane: new(true)})
	}
	kubeProxy := &appsv1.DaemonSet{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}
	kubeProxy.Spec.Template.Spec.Containers = []corev1.Container{{Name: kubeProxy.Name, Image: kubeProxyRepository + initialVersion}}

	objects := append(listProviderCRDs(), newCRD(bootstrapv1.GroupVersion.WithKind("KubeadmConfig")), cluster, kubeProxy, etcdCluster{}.encode())
	for _, name := range []string{"v1", "v2", brokenImage, stalledImage, lateNodeImage} {
		objects = append(objects, newOwnedTemplate(infraMachineKind, name))
	}
	return append(append(objects, listClusterSecrets()...), kcp)
}

func (scenario kcpScenario) newKCP(replicas int32) *controlplanev1.KubeadmControlPlane {
	kcp := &controlplanev1.KubeadmControlPlane{Name: "kcp"}
	kcp.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: Cluster.Name}}
	kcp.Spec.Replicas, kcp.Spec.Version, kcp.Spec.Remediation = &replicas, initialVersion, scenario.remediation
	kcp.Spec.MachineTemplate.ObjectMeta = clusterv1.ObjectMeta{Labels: map[string]string{initialKey: "a"}, Annotations: map[string]string{initialKey: "a"}}
	kcp.Spec.MachineTemplate.Spec.InfrastructureRef = newProviderReference(infraMachineKind+templateSuffix, "v1")
	// Each new reconciler generates a key for its etcd client, which is slow with RSA.
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.EncryptionAlgorithm = bootstrapv1.EncryptionAlgorithmECDSAP256
	kcp.Spec.Rollout.Before.CertificatesExpiryDays = 7
	if scenario.withoutSurge {
		kcp.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
	}
	return kcp
}
