package suites

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// TopologyConfig has the code under test in the Cluster topology suite.
type TopologyConfig struct {
	Gates FeatureGates
	// Topology returns the Cluster topology reconciler, with a [LifecycleExtension] as its runtime client.
	Topology func(Manager) Reconciler
	// AddIndex registers the index of Clusters by ClusterClass.
	AddIndex       func(context.Context, Manager) error
	ClusterWebhook func(Manager) Webhook
	// Webhooks are those of MachineDeployments, MachinePools and MachineHealthChecks.
	Webhooks []Webhook
}

// NewSuite returns the suite for the Cluster topology reconciler.
func (config TopologyConfig) NewSuite(depth Depth) reconcilers.Suite {
	suite := reconcilers.Suite{
		Name:   "topology",
		Scheme: newScheme(),
		Controllers: map[string]reconcilers.SetupFunc{"Topology": func(ctx context.Context, mgr Manager) error {
			must(config.AddIndex(ctx, mgr))
			return newSetupFunc(config.Topology)(ctx, mgr)
		}},
		Webhooks: append(convertWebhooks(config.Webhooks),
			reconcilers.NewWebhook(func(mgr Manager) error { return config.ClusterWebhook(mgr).SetupWebhookWithManager(mgr) }),
			reconcilers.NewMutator(resetClusterManagedFields),
			reconcilers.NewMutator(handleHookRequest),
			reconcilers.NewMutator(addTopologyWorkerFinalizer[*clusterv1.MachineDeployment]),
			reconcilers.NewMutator(addTopologyWorkerFinalizer[*clusterv1.MachinePool]),
		),
		Environment:   topologyRules,
		Instances:     listTopologyInstances,
		Converged:     checkTopologyConverged,
		Invariants:    slices.Concat(topologyUpgradeInvariants, topologyHookInvariants, topologyObjectInvariants),
		ConstantKinds: []string{crdKind, infraClusterKind + templateSuffix, controlPlaneKind + templateSuffix},
		Assumptions: []string{
			"the control plane, workers, ClusterClass controller and runtime extension are simulated, as is the deletion of workers' unused templates",
			"a worker has its finalizer from its creation, and a fixed number of Machines or Nodes whatever its replicas",
			"the Cluster's managedFields are constant, and the Cluster controller does not remove a deleted Cluster",
		},
	}
	for _, scenario := range listTopologyScenarios(depth) {
		suite.Scenarios = append(suite.Scenarios, scenario.build(config.Gates))
	}
	return suite
}

// resetClusterManagedFields drops the history of writes. It leaves one entry, because the
// reconciler repairs a Cluster that has none.
func resetClusterManagedFields(cluster *clusterv1.Cluster) {
	cluster.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "user", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: clusterv1.GroupVersion.String(),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`),
	}}
}

func listTopologyInstances(view *reconcilers.View) (instances []reconcilers.Instance) {
	for _, member := range listTopologyMembers(view) {
		instance := reconcilers.Instance{Name: member.object.GetName(), Group: member.version, Phase: reconcilers.Available}
		if isDeleting(member.object) {
			instance.Phase = reconcilers.Terminating
		} else if member.isUpgrading(view) {
			instance.Phase = reconcilers.Updating
		}
		instances = append(instances, instance)
	}
	return instances
}
