package suites

import (
	"context"
	"errors"
	"reflect"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1beta1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

// ControlPlaneConfig has the code under test in the KubeadmControlPlane suite.
type ControlPlaneConfig struct {
	Gates FeatureGates
	// KubeadmControlPlane must return a reconciler that uses the manager's client for the workload
	// cluster, and [DialEtcd] for etcd.
	KubeadmControlPlane func(Manager) Reconciler
	// Webhooks are those of KubeadmControlPlanes and Machines.
	Webhooks []Webhook
}

// NewSuite returns the suite for the KubeadmControlPlane reconciler.
func (config ControlPlaneConfig) NewSuite(depth Depth) reconcilers.Suite {
	suite := reconcilers.Suite{
		Name:          "control-plane",
		Scheme:        newScheme(controlplanev1.AddToScheme, controlplanev1beta1.AddToScheme, bootstrapv1.AddToScheme),
		Controllers:   map[string]reconcilers.SetupFunc{"KubeadmControlPlane": config.setUpController},
		Webhooks:      append(convertWebhooks(config.Webhooks), reconcilers.NewMutator(addMachineFinalizer)),
		Environment:   kubeadmRules,
		Instances:     func(view *reconcilers.View) []reconcilers.Instance { return readKCPState(view).listInstances() },
		Bounds:        getKCPBounds,
		Converged:     func(view *reconcilers.View) error { return readKCPState(view).checkConverged() },
		Invariants:    kcpInvariants,
		ConstantKinds: []string{"Cluster", crdKind, infraMachineKind + templateSuffix},
		Assumptions: []string{
			"the Machine controller, MachineHealthChecks, kubeadm, the kubelet and etcd are simulated",
			"the workload cluster is always reachable, and shares the management cluster's API server",
			"etcd is stacked, accepts one learner at a time, and rejects a removal that leaves no running majority",
			"no failure alone loses etcd's quorum or the last API server",
		},
	}
	for _, scenario := range listKCPScenarios(depth) {
		suite.Scenarios = append(suite.Scenarios, scenario.build(config.Gates))
	}
	return suite
}

// setUpController also adds the index that the workload cluster's cache has.
func (config ControlPlaneConfig) setUpController(ctx context.Context, mgr Manager) error {
	getProviderID := func(node client.Object) []string { return []string{node.(*corev1.Node).Spec.ProviderID} }
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, "spec.providerID", getProviderID),
		newSetupFunc(config.KubeadmControlPlane)(ctx, mgr),
	)
}

func getKCPBounds(view *reconcilers.View) reconcilers.Bounds {
	kcp := view.First[*controlplanev1.KubeadmControlPlane]()
	if kcp == nil || isDeleting(kcp) {
		return reconcilers.Bounds{}
	}
	maxSurge := kcp.Spec.Rollout.Strategy.RollingUpdate.MaxSurge.IntValue()
	return reconcilers.Bounds{Replicas: int(*kcp.Spec.Replicas), MaxSurge: maxSurge, MaxUnavailable: 1 - maxSurge}
}

// selectByRelease returns the value for the Cluster API release under test. A checkout has no module
// version, so this tests for a field that v1.15 added.
func selectByRelease[T any](beforeV115, fromV115 T) T {
	if _, hasField := reflect.TypeFor[hooks.CanUpdateMachineResponse]().FieldByName("AffectsAvailability"); hasField {
		return fromV115
	}
	return beforeV115
}

// SetPrivateField sets an unexported field of the struct that target points to. path names the
// field, after any fields that lead to it through pointers or interfaces.
func SetPrivateField(target, value any, path ...string) {
	field := reflect.ValueOf(target)
	for _, name := range path {
		for field.Kind() != reflect.Struct {
			field = field.Elem()
		}
		structType := field.Type()
		if field = field.FieldByName(name); !field.IsValid() {
			panic(structType.String() + " has no field " + name)
		}
	}
	reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem().Set(reflect.ValueOf(value))
}
