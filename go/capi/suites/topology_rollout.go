package suites

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

// topologyRollout is how the simulated members roll out. By default each worker has one Machine or
// Node, which it replaces in one step.
type topologyRollout struct {
	// isGradual gives each worker two Machines or Nodes. A Machine's kubelet changes one step after its
	// spec, and the control plane reports both versions in status.versions before it finishes.
	isGradual bool
	// lastWorker is an entry that finishes only after all others of its kind, which needs concurrency.
	lastWorker string
	// isControlPlaneSlow makes the control plane finish only once AfterControlPlaneUpgrade is pending,
	// which gives the reconciler the time to restore hooks that it has lost.
	isControlPlaneSlow bool
}

func (rollout topologyRollout) listRules() []reconcilers.Rule {
	return []reconcilers.Rule{
		reconcilers.NewRule("has its control plane upgraded", rollout.advanceControlPlane),
		reconcilers.NewRule("rolls out its Machines", rollout.advanceDeployment),
		reconcilers.NewRule("rolls out its Nodes", rollout.advancePool),
	}
}

func (rollout topologyRollout) advanceControlPlane(editor *reconcilers.Editor, cluster *clusterv1.Cluster) {
	if rollout.isControlPlaneSlow && !isHookPending(cluster, afterControlPlaneUpgrade) {
		return
	}
	controlPlane := getTopologyControlPlane(editor.View)
	if !passesTopologyPreflight(editor.View) || !controlPlane.isUpgrading(editor.View) {
		return
	}
	content := controlPlane.object.(*unstructured.Unstructured).Object
	running := []string{controlPlane.version}
	if reported, _, _ := unstructured.NestedSlice(content, "status", "versions"); rollout.isGradual && len(reported) < 2 {
		running = append(controlPlane.listRunningVersions(editor.View), controlPlane.version)
	}
	status := map[string]any{"version": running[0]}
	if rollout.isGradual {
		var versions []any
		for _, version := range running {
			versions = append(versions, map[string]any{"version": version, "replicas": int64(1)})
		}
		status["versions"] = versions
	}
	content["status"] = status
	editor.Update(controlPlane.object)
}

// listInstanceNames returns the names of object's Machines or Nodes, or none while it cannot roll out.
func (rollout topologyRollout) listInstanceNames(view *reconcilers.View, object client.Object) []string {
	worker := newTopologyMember(object)
	isBehind := func(other *topologyMember) bool {
		return other.kind == worker.kind && other.entryName != worker.entryName && !other.hasCompleted(view, worker.version)
	}
	if isDeleting(object) || !passesTopologyPreflight(view) || worker.entryName == rollout.lastWorker && slices.ContainsFunc(listTopologyWorkers(view), isBehind) {
		return nil
	}
	names := []string{fmt.Sprint(object.GetName(), "-0")}
	if rollout.isGradual {
		names = append(names, fmt.Sprint(object.GetName(), "-1"))
	}
	return names
}

// advanceDeployment stores the templates as a Machine's references, in place of a MachineSet.
func (rollout topologyRollout) advanceDeployment(editor *reconcilers.Editor, deployment *clusterv1.MachineDeployment) {
	desired := deployment.Spec.Template.Spec
	for _, name := range rollout.listInstanceNames(editor.View, deployment) {
		machine := editor.Get[*clusterv1.Machine](Cluster.Namespace, name)
		if machine == nil {
			machine = &clusterv1.Machine{Name: name, Labels: deployment.Spec.Selector.MatchLabels}
			machine.OwnerReferences = []metav1.OwnerReference{newTopologyOwner(topologyDeploymentKind, deployment)}
			machine.Spec = clusterv1.MachineSpec{Version: desired.Version, InfrastructureRef: desired.InfrastructureRef, Bootstrap: desired.Bootstrap}
			reportKubeletVersion(machine)
			editor.Create(machine)
			continue
		}
		previous := listMachineSpecReferences(machine.Spec)
		if machine.Status.NodeInfo.KubeletVersion == desired.Version && slices.Equal(previous, listMachineSpecReferences(desired)) {
			continue
		}
		restartsKubelet := !rollout.isGradual || machine.Spec.Version == desired.Version
		machine.Spec.Version, machine.Spec.InfrastructureRef, machine.Spec.Bootstrap = desired.Version, desired.InfrastructureRef, desired.Bootstrap
		if restartsKubelet {
			reportKubeletVersion(machine)
		}
		editor.Update(machine)
		deleteUnusedTopologyObjects(editor, previous)
		break
	}
	var versions []string
	for _, machine := range editor.ListOwned[*clusterv1.Machine](deployment) {
		versions = append(versions, machine.Status.NodeInfo.KubeletVersion)
	}
	deployment.Status.Versions = countKubeletVersions(versions)
}

// reportKubeletVersion copies the spec's version to the status. status.version exists from v1.15.
func reportKubeletVersion(machine *clusterv1.Machine) {
	must(json.Unmarshal(fmt.Appendf(nil, `{"version":%[1]q,"nodeInfo":{"kubeletVersion":%[1]q}}`, machine.Spec.Version), &machine.Status))
}

func (rollout topologyRollout) advancePool(editor *reconcilers.Editor, pool *clusterv1.MachinePool) {
	version := pool.Spec.Template.Spec.Version
	for _, name := range rollout.listInstanceNames(editor.View, pool) {
		if node := editor.Get[*corev1.Node]("", name); node == nil {
			node = &corev1.Node{Name: name, OwnerReferences: []metav1.OwnerReference{newTopologyOwner(topologyPoolKind, pool)}}
			node.Status.NodeInfo.KubeletVersion = version
			editor.Create(node)
			pool.Status.NodeRefs = append(pool.Status.NodeRefs, corev1.ObjectReference{Name: name})
		} else if node.Status.NodeInfo.KubeletVersion != version {
			node.Status.NodeInfo.KubeletVersion = version
			editor.Update(node)
			break
		}
	}
	pool.Status.Versions = countKubeletVersions(newTopologyMember(pool).listRunningVersions(editor.View))
}

// countKubeletVersions returns a worker's status.versions. Its change is the event from which the
// reconciler learns of progress, because it watches neither Machines nor Nodes.
func countKubeletVersions(versions []string) (counts []clusterv1.StatusVersion) {
	for _, version := range slices.Sorted(slices.Values(versions)) {
		if len(counts) == 0 || counts[len(counts)-1].Version != version {
			counts = append(counts, clusterv1.StatusVersion{Version: version})
		}
		counts[len(counts)-1].Replicas++
	}
	return counts
}

// passesTopologyPreflight is the check that KubeadmControlPlane and MachineSets make before they
// create a Machine: the control plane's spec has the Cluster's version or its current step.
func passesTopologyPreflight(view *reconcilers.View) bool {
	cluster, controlPlane := getTopologyCluster(view), getTopologyControlPlane(view)
	return controlPlane != nil &&
		(controlPlane.version == cluster.Spec.Topology.Version || controlPlane.version == cluster.Annotations[clusterv1.ClusterTopologyUpgradeStepAnnotation])
}
