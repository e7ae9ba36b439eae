// Package suites has the reconcilers suites for Cluster API. It depends only on Cluster API's types:
// the caller supplies the reconcilers and webhooks under test.
package suites

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"rollcheck/reconcilers"
)

// Depth selects the scenarios of a suite.
type Depth int

const (
	// PullRequest scenarios take a few CPU minutes in total.
	PullRequest Depth = iota
	// Nightly scenarios have more replicas, preemptions and faults.
	Nightly
)

// Cluster is the key of the Cluster in every scenario.
var Cluster = client.ObjectKey{Namespace: "default", Name: "cluster"}

// Manager is the argument of a constructor.
type Manager = manager.Manager

// Reconciler is one of Cluster API's reconcilers.
type Reconciler interface {
	SetupWithManager(context.Context, manager.Manager, controller.Options) error
}

// Webhook is one of Cluster API's admission webhooks.
type Webhook interface {
	SetupWebhookWithManager(manager.Manager) error
}

// FeatureGates is Cluster API's MutableGates.
type FeatureGates interface {
	SetFromMap(map[string]bool) error
}

func newSetupFunc(newReconciler func(Manager) Reconciler) reconcilers.SetupFunc {
	return func(ctx context.Context, mgr manager.Manager) error {
		return newReconciler(mgr).SetupWithManager(ctx, mgr, controller.Options{})
	}
}

func convertWebhooks(webhooks []Webhook) (converted []reconcilers.Webhook) {
	for _, webhook := range webhooks {
		converted = append(converted, reconcilers.NewWebhook(webhook.SetupWebhookWithManager))
	}
	return converted
}

// newGateSetter returns a scenario's Configure function. A gate that is not in values is left as
// the previous scenario set it, so every scenario must list the gates that any of them changes.
func newGateSetter(gates FeatureGates, values map[string]bool) func() {
	return func() { must(gates.SetFromMap(values)) }
}

// newScheme returns a scheme with the core and provider kinds, and those that addToScheme adds.
func newScheme(addToScheme ...func(*runtime.Scheme) error) *runtime.Scheme {
	scheme := runtime.NewScheme()
	must(errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme),
		apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), clusterv1beta1.AddToScheme(scheme)))
	for _, add := range addToScheme {
		must(add(scheme))
	}
	for _, kind := range providerKinds {
		scheme.AddKnownTypeWithName(providerGroupVersion.WithKind(kind), &unstructured.Unstructured{})
		scheme.AddKnownTypeWithName(providerGroupVersion.WithKind(kind+"List"), &unstructured.UnstructuredList{})
	}
	return scheme
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
