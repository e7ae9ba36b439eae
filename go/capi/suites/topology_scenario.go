package suites

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const topologyClassName = "class"

// topologyScenario describes one scenario of the Cluster topology suite.
type topologyScenario struct {
	name string
	// deployments and pools are the names of the topology's entries, separated by spaces.
	deployments, pools string
	hooks              hookMode
	rollout            topologyRollout
	// customize changes the initial Cluster and ClusterClass.
	customize []topologyUpdate
	edits     []reconcilers.Edit
	// rules are steps that the user takes once their condition holds.
	rules         []reconcilers.Rule
	faults        reconcilers.Faults
	preemptions   int
	processMemory bool
	violates      []string
}

// topologyUpdate changes a Cluster or its ClusterClass.
type topologyUpdate func(*clusterv1.Cluster, *clusterv1.ClusterClassSpec)

func (scenario topologyScenario) build(gates FeatureGates) reconcilers.Scenario {
	built := reconcilers.Scenario{
		Name: scenario.name, Objects: scenario.listObjects, Edits: scenario.edits, Faults: scenario.faults,
		Preemptions: &scenario.preemptions, ProcessMemory: scenario.processMemory, Violates: scenario.violates,
		Environment: append(scenario.rollout.listRules(), scenario.rules...),
		Configure: newGateSetter(gates, map[string]bool{
			"ClusterTopology": true, "MachinePool": true, "MachineTaintPropagation": true, "RuntimeSDK": scenario.hooks != hooksDisabled,
		}),
	}
	if scenario.rollout.isControlPlaneSlow {
		built.Assumptions = append(built.Assumptions, "the control plane's upgrade lasts until AfterControlPlaneUpgrade is pending")
	}
	if scenario.faults.StaleCaches > 0 {
		built.Environment = append(built.Environment, repeatDeploymentEvent)
		built.Assumptions = append(built.Assumptions, "a MachineDeployment has a status event after the Machine cache is updated")
	}
	return built
}

func (scenario topologyScenario) listObjects(int32) []client.Object {
	labels := map[string]string{hookModeLabel: string(scenario.hooks)}
	cluster := &clusterv1.Cluster{Name: Cluster.Name, Labels: labels, Annotations: map[string]string{}, Finalizers: []string{topologyFinalizer}}
	cluster.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: topologyClassName}, Version: initialVersion}
	cluster.Spec.Topology.ControlPlane.Replicas = new(int32(1))
	class := newTopologyClass()
	for _, update := range append([]topologyUpdate{addTopologyWorkers(scenario.deployments, scenario.pools)}, scenario.customize...) {
		update(cluster, &class.Spec)
	}
	objects := append(listProviderCRDs(), class,
		&corev1.ConfigMap{Name: hookLogName, Labels: labels}, &corev1.ConfigMap{Name: topologyPlanName})
	for kind, roles := range map[string]string{
		infraClusterKind: "cluster", controlPlaneKind: "cluster", infraMachineKind: "control-plane deployment pool", bootstrapConfigKind: "deployment pool",
	} {
		for role := range strings.FieldsSeq(roles) {
			objects = append(objects, newProviderTemplate(kind, role+"-v1"), newProviderTemplate(kind, role+"-v2"))
		}
	}
	// A template that differs from another only in its name.
	alias := newProviderTemplate(infraMachineKind, "deployment-v1")
	alias.SetName("deployment-alias")
	return append(objects, alias, cluster)
}

func newTopologyClass() *clusterv1.ClusterClass {
	newReference := func(kind, role string) clusterv1.ClusterClassTemplateReference {
		return clusterv1.ClusterClassTemplateReference{APIVersion: providerGroupVersion.String(), Kind: kind + templateSuffix, Name: role + "-v1"}
	}
	class := &clusterv1.ClusterClass{Name: topologyClassName}
	class.Spec.Infrastructure.TemplateRef = newReference(infraClusterKind, "cluster")
	class.Spec.ControlPlane.TemplateRef = newReference(controlPlaneKind, "cluster")
	class.Spec.ControlPlane.MachineInfrastructure.TemplateRef = newReference(infraMachineKind, "control-plane")
	deployment, pool := clusterv1.MachineDeploymentClass{Class: "deployment"}, clusterv1.MachinePoolClass{Class: "pool"}
	deployment.Infrastructure.TemplateRef, deployment.Bootstrap.TemplateRef = newReference(infraMachineKind, "deployment"), newReference(bootstrapConfigKind, "deployment")
	pool.Infrastructure.TemplateRef, pool.Bootstrap.TemplateRef = newReference(infraMachineKind, "pool"), newReference(bootstrapConfigKind, "pool")
	class.Spec.Workers = clusterv1.WorkersClass{MachineDeployments: []clusterv1.MachineDeploymentClass{deployment}, MachinePools: []clusterv1.MachinePoolClass{pool}}
	return class
}

func getTopologyClass(view *reconcilers.View) *clusterv1.ClusterClass {
	return view.Get[*clusterv1.ClusterClass](Cluster.Namespace, topologyClassName)
}

// editTopology applies updates in one step.
func editTopology(name string, updates ...topologyUpdate) reconcilers.Edit {
	return reconcilers.Edit{Name: name, Apply: func(editor *reconcilers.Editor) {
		cluster, class := getTopologyCluster(editor.View), getTopologyClass(editor.View)
		if cluster.Annotations == nil {
			cluster.Annotations = map[string]string{}
		}
		for _, update := range updates {
			update(cluster, &class.Spec)
		}
		editor.Update(cluster)
		editor.Update(class)
	}}
}
