package capi

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kinds of the fake provider.
const (
	infraMachineKind  = "InfraMachine"
	infraTemplateKind = "InfraMachineTemplate"
	controlPlaneKind  = "ControlPlane"
)

var (
	providerGroupVersion = schema.GroupVersion{Group: "provider.cluster.x-k8s.io", Version: "v1"}
	providerKinds        = []string{infraMachineKind, infraTemplateKind, controlPlaneKind}
)

// NewInfraMachineTypes returns an empty object and list of the fake provider's InfraMachine kind,
// for the TypesByContract of a DynamicCache.
func NewInfraMachineTypes() (client.Object, client.ObjectList) {
	object, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	object.SetGroupVersionKind(providerGroupVersion.WithKind(infraMachineKind))
	list.SetGroupVersionKind(providerGroupVersion.WithKind(infraMachineKind + "List"))
	return object, list
}

func newProviderReference(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: providerGroupVersion.Group, Kind: kind, Name: name}
}

func newProviderObject(kind, name string, content map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(providerGroupVersion.WithKind(kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// newClusterObjects returns the Cluster, control plane, infrastructure template and CRDs that a
// reconciler reads. If upgrading is true, the preflight check ControlPlaneIsStable fails.
func newClusterObjects(upgrading bool) []client.Object {
	cluster := &clusterv1.Cluster{ObjectMeta: newObjectMeta(Cluster.Name)}
	cluster.Spec.ControlPlaneRef = newProviderReference(controlPlaneKind, Cluster.Name)
	statusVersion := currentVersion
	if upgrading {
		statusVersion = oldVersion
	}
	controlPlane := newProviderObject(controlPlaneKind, Cluster.Name, map[string]any{
		"spec":   map[string]any{"version": currentVersion},
		"status": map[string]any{"version": statusVersion},
	})
	template := newProviderObject(infraTemplateKind, deploymentName, map[string]any{
		"spec": map[string]any{"template": map[string]any{"spec": map[string]any{}}},
	})
	template.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID,
	}})

	objects := []client.Object{cluster, controlPlane, template}
	for _, kind := range providerKinds {
		objects = append(objects, &apiextensionsv1.CustomResourceDefinition{
			Name:   strings.ToLower(kind) + "s." + providerGroupVersion.Group,
			Labels: map[string]string{clusterv1.GroupVersion.String(): providerGroupVersion.Version},
		})
	}
	return objects
}

// newMachineObjects returns machine, its InfraMachine, and its Node if it has a nodeRef.
func newMachineObjects(machine *clusterv1.Machine) []client.Object {
	infraMachine := newProviderObject(infraMachineKind, machine.Name, map[string]any{"spec": map[string]any{}})
	infraMachine.SetLabels(machine.Labels)
	infraMachine.SetOwnerReferences(newControllerReferences("Machine", machine))
	if !machine.Status.NodeRef.IsDefined() {
		return []client.Object{machine, infraMachine}
	}
	health := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition)
	node := &corev1.Node{Name: machine.Status.NodeRef.Name}
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionStatus(health.Status), LastTransitionTime: health.LastTransitionTime,
	}}
	return []client.Object{machine, infraMachine, node}
}
