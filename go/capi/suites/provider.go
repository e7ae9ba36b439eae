package suites

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kinds of the fake provider. Each also has a template kind.
const (
	infraMachineKind    = "InfraMachine"
	bootstrapConfigKind = "BootstrapConfig"
	infraClusterKind    = "InfraCluster"
	controlPlaneKind    = "ControlPlane"

	templateSuffix = clusterv1.TemplateSuffix
	crdKind        = "CustomResourceDefinition"
)

var (
	providerGroupVersion = schema.GroupVersion{Group: "provider.cluster.x-k8s.io", Version: "v1"}
	providerKinds        = []string{
		infraMachineKind, infraMachineKind + templateSuffix, bootstrapConfigKind, bootstrapConfigKind + templateSuffix,
		infraClusterKind, infraClusterKind + templateSuffix, controlPlaneKind, controlPlaneKind + templateSuffix,
	}
)

func newProviderReference(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: providerGroupVersion.Group, Kind: kind, Name: name}
}

func newProviderObject(kind, name string, content map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(providerGroupVersion.WithKind(kind))
	object.SetNamespace(Cluster.Namespace)
	object.SetName(name)
	return object
}

// newProviderTemplate returns a template for kind, whose objects have name as spec.image.
func newProviderTemplate(kind, name string) *unstructured.Unstructured {
	return newProviderObject(kind+templateSuffix, name, map[string]any{
		"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"image": name}}},
	})
}

// newCRD returns the metadata from which Cluster API finds the version of kind.
func newCRD(kind schema.GroupVersionKind) client.Object {
	return &apiextensionsv1.CustomResourceDefinition{
		Name:   strings.ToLower(kind.Kind) + "s." + kind.Group,
		Labels: map[string]string{clusterv1.GroupVersion.String(): kind.Version},
	}
}

func listProviderCRDs() (crds []client.Object) {
	for _, kind := range providerKinds {
		crds = append(crds, newCRD(providerGroupVersion.WithKind(kind)))
	}
	return crds
}

// NewProviderTypes returns an empty object and list of the provider's kind, which is InfraMachine or
// BootstrapConfig. From v1.15, a fake DynamicCache needs them in place of the contract types.
func NewProviderTypes(kind string) (client.Object, client.ObjectList) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(providerGroupVersion.WithKind(kind + "List"))
	return newProviderObject(kind, "", nil), list
}
