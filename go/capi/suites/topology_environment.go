package suites

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"rollcheck/reconcilers"
)

const topologyFinalizer = "rollcheck/simulated-controller"

// topologyRules simulate the other controllers. Rollouts are in topologyRollout.
var topologyRules = []reconcilers.Rule{
	reconcilers.NewRule("is reconciled", reconcileTopologyClass),
	reconcilers.NewRule("has its control plane provisioned", provisionTopologyControlPlane),
	reconcilers.NewRule("stops blocking a hook", releaseBlockedHook),
	reconcilers.NewRule("is removed with its Machines", removeTopologyWorker[*clusterv1.MachineDeployment]),
	reconcilers.NewRule("is removed with its Nodes", removeTopologyWorker[*clusterv1.MachinePool]),
}

func reconcileTopologyClass(editor *reconcilers.Editor, class *clusterv1.ClusterClass) {
	class.Status.ObservedGeneration, class.Status.Variables = class.Generation, nil
	for _, variable := range class.Spec.Variables {
		definition := clusterv1.ClusterClassStatusVariableDefinition{From: clusterv1.VariableDefinitionFromInline, Required: variable.Required, Schema: variable.Schema}
		class.Status.Variables = append(class.Status.Variables, clusterv1.ClusterClassStatusVariable{
			Name: variable.Name, Definitions: []clusterv1.ClusterClassStatusVariableDefinition{definition},
		})
	}
	setTopologyCondition(editor, &class.Status.Conditions, clusterv1.ClusterClassVariablesReadyCondition)
}

func setTopologyCondition(editor *reconcilers.Editor, conditions *[]metav1.Condition, conditionType string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, Reason: "Simulated", LastTransitionTime: metav1.NewTime(editor.Now()),
	})
}

func newTopologyOwner(kind string, owner client.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}

// provisionTopologyControlPlane also does the Cluster controller's part: it adopts both provider
// objects, and reports the initialization.
func provisionTopologyControlPlane(editor *reconcilers.Editor, cluster *clusterv1.Cluster) {
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition) {
		return
	}
	controlPlane, infrastructure := getTopologyObject(editor.View, cluster.Spec.ControlPlaneRef), getTopologyObject(editor.View, cluster.Spec.InfrastructureRef)
	if controlPlane == nil || infrastructure == nil {
		return
	}
	controlPlane.Object["status"] = map[string]any{"version": newTopologyMember(controlPlane).version}
	for _, object := range []*unstructured.Unstructured{controlPlane, infrastructure} {
		object.SetOwnerReferences(append(object.GetOwnerReferences(), newTopologyOwner("Cluster", cluster)))
		editor.Update(object)
	}
	setTopologyCondition(editor, &cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
}

func addTopologyWorkerFinalizer[T client.Object](worker T) {
	if !isDeleting(worker) {
		controllerutil.AddFinalizer(worker, topologyFinalizer)
	}
}

func removeTopologyWorker[T client.Object](editor *reconcilers.Editor, worker T) {
	if !isDeleting(worker) {
		return
	}
	references := newTopologyMember(worker).references
	for _, machine := range editor.ListOwned[*clusterv1.Machine](worker) {
		references = append(references, listMachineSpecReferences(machine.Spec)...)
		editor.Delete(machine)
	}
	for _, node := range editor.ListOwned[*corev1.Node](worker) {
		editor.Delete(node)
	}
	worker.SetFinalizers(nil)
	editor.Update(worker)
	deleteUnusedTopologyObjects(editor, references)
}

// listTopologyReferences returns the provider objects and templates that are in use.
func listTopologyReferences(view *reconcilers.View) (references []topologyReference) {
	for _, member := range listTopologyMembers(view) {
		references = append(references, member.references...)
	}
	for _, machine := range view.List[*clusterv1.Machine]() {
		references = append(references, listMachineSpecReferences(machine.Spec)...)
	}
	spec := getTopologyCluster(view).Spec
	return slices.DeleteFunc(append(references, spec.ControlPlaneRef, spec.InfrastructureRef), func(reference topologyReference) bool { return !reference.IsDefined() })
}

func deleteUnusedTopologyObjects(editor *reconcilers.Editor, candidates []topologyReference) {
	used := listTopologyReferences(editor.View)
	for _, reference := range candidates {
		if object := getTopologyObject(editor.View, reference); object != nil && !slices.Contains(used, reference) {
			editor.Delete(object)
		}
	}
}

// repeatDeploymentEvent is for stale caches. The real status is computed from the reconciler's own
// Machine cache, so its event follows that cache's update. The simulated status can precede it.
var repeatDeploymentEvent = reconcilers.NewRule("reports its status again", func(editor *reconcilers.Editor, deployment *clusterv1.MachineDeployment) {
	cluster, worker := getTopologyCluster(editor.View), newTopologyMember(deployment)
	if worker.version != initialVersion && !worker.isUpgrading(editor.View) && !isTopologyReconciled(cluster) {
		deployment.Status.ReadyReplicas = new(1 - getOrZero(deployment.Status.ReadyReplicas))
	}
})
