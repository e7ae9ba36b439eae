package suites

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

// maxKubeletMinorSkew is the number of minor versions by which a kubelet may be older than the API server.
const maxKubeletMinorSkew = 3

var topologyUpgradeInvariants = []reconcilers.Invariant{
	reconcilers.NewInvariant("version-skew", "no worker is newer than the running control plane, or more than three minor versions older than its spec", checkTopologySkew),
	newVersionWriteInvariant("planned-steps", "the control plane and each worker take the next version of their plan, and the control plane skips no minor version", checkTopologyStep),
	newVersionWriteInvariant("control-plane-waits", "the control plane takes a version only when it and the workers have completed their previous steps", checkControlPlaneStepStart),
	reconcilers.NewAnyWriteInvariant("control-plane-first", "a worker is upgraded to, or created at, only a version that the control plane has completed", checkControlPlaneFirst),
	newVersionWriteInvariant("concurrency-bound", "no more MachineDeployments, or MachinePools, upgrade at once than upgrade-concurrency allows", checkTopologyConcurrency),
	newVersionWriteInvariant("upgrade-order", "a worker does not take the upgrade slot of an earlier entry", checkTopologyOrder),
	newVersionWriteInvariant("deferred-stay", "a deferred or held worker keeps its version", checkTopologyDeferral),
	reconcilers.NewAnyWriteInvariant("one-rollout", "a control plane or worker that waits for a version receives no other change of its spec", checkTopologySingleRollout),
	reconcilers.NewWriteInvariant("reconciled-condition", "TopologyReconciled does not become true during an upgrade", checkTopologyCondition),
}

// newVersionWriteInvariant checks each write that gives member, as it was before, another version.
func newVersionWriteInvariant(name, description string, check func(view *reconcilers.View, member *topologyMember, version string) error) reconcilers.Invariant {
	return reconcilers.NewAnyWriteInvariant(name, description, func(view *reconcilers.View, before, after client.Object) error {
		member, updated := newTopologyMember(before), newTopologyMember(after)
		if member == nil || updated == nil || member.version == updated.version {
			return nil
		}
		return check(view, member, updated.version)
	})
}

func checkTopologySkew(view *reconcilers.View) error {
	controlPlane := getTopologyControlPlane(view)
	if controlPlane == nil {
		return nil
	}
	running := cmp.Or(append(controlPlane.listRunningVersions(view), controlPlane.version)...)
	for _, worker := range listTopologyWorkers(view) {
		for _, version := range append(worker.listRunningVersions(view), worker.version) {
			if isOlderStep(running, version) || countMinorSteps(version, controlPlane.version) > maxKubeletMinorSkew {
				return fmt.Errorf("%s has %s, while the control plane runs %s and its spec has %s", worker, version, running, controlPlane.version)
			}
		}
	}
	return nil
}

func checkTopologyStep(view *reconcilers.View, member *topologyMember, version string) error {
	plan := getTopologyPlan(view)
	steps := plan.workers
	if !member.isWorker() {
		steps = plan.controlPlane
	}
	if getStepBefore(steps, version) != member.version || !member.isWorker() && countMinorSteps(member.version, version) > 1 {
		return fmt.Errorf("%s goes from %s to %s, but the plan is %v", member, member.version, version, steps)
	}
	return nil
}

func checkControlPlaneStepStart(view *reconcilers.View, controlPlane *topologyMember, version string) error {
	if controlPlane.isWorker() {
		return nil
	}
	if !slices.Equal(controlPlane.listRunningVersions(view), []string{controlPlane.version}) {
		return fmt.Errorf("the control plane takes %s before it has completed %s", version, controlPlane.version)
	}
	var required string
	for _, step := range getTopologyPlan(view).workers {
		if isOlderStep(step, version) {
			required = step
		}
	}
	for _, worker := range listTopologyWorkers(view) {
		if !worker.hasCompleted(view, required) {
			return fmt.Errorf("the control plane takes %s before %s has completed %s", version, worker, required)
		}
	}
	return nil
}

func checkControlPlaneFirst(view *reconcilers.View, before, after client.Object) error {
	previous, worker := newTopologyMember(before), newTopologyMember(after)
	if !worker.isWorker() || previous != nil && previous.version == worker.version {
		return nil
	}
	if target := getTopologyCluster(view).Spec.Topology.Version; previous == nil && worker.version != target {
		return fmt.Errorf("%s is created at %s, but the Cluster's version is %s", worker, worker.version, target)
	}
	if controlPlane := getTopologyControlPlane(view); controlPlane == nil || !controlPlane.hasCompleted(view, worker.version) {
		return fmt.Errorf("%s takes %s, which the control plane has not completed", worker, worker.version)
	}
	return nil
}

// countFreeUpgradeSlots returns the concurrency minus the other upgrading workers of worker's kind.
func countFreeUpgradeSlots(view *reconcilers.View, worker *topologyMember) int {
	count, err := strconv.Atoi(cmp.Or(getTopologyCluster(view).Annotations[clusterv1.ClusterTopologyUpgradeConcurrencyAnnotation], "1"))
	must(err)
	for _, other := range listTopologyWorkers(view) {
		if other.kind == worker.kind && other.entryName != worker.entryName && other.isUpgrading(view) {
			count--
		}
	}
	return count
}

func checkTopologyConcurrency(view *reconcilers.View, worker *topologyMember, version string) error {
	if worker.isWorker() && countFreeUpgradeSlots(view, worker) < 1 {
		return fmt.Errorf("%s takes %s while no upgrade slot is free", worker, version)
	}
	return nil
}

// checkTopologyOrder allows any order among the workers that fit into the free slots, because one
// reconcile writes them in map order.
func checkTopologyOrder(view *reconcilers.View, worker *topologyMember, version string) error {
	if !worker.isWorker() {
		return nil
	}
	var waiting []string
	workers := listTopologyWorkers(view)
	for _, entry := range listTopologyEntries(getTopologyCluster(view)) {
		if entry.matches(worker) {
			break
		}
		if earlier := entry.findWorker(workers); earlier != nil && entry.kind == worker.kind && !entry.isDeferred && earlier.version != version {
			waiting = append(waiting, entry.name)
		}
	}
	if len(waiting) > 0 && len(waiting) >= countFreeUpgradeSlots(view, worker) {
		return fmt.Errorf("%s takes %s before the earlier entries %v", worker, version, waiting)
	}
	return nil
}

func checkTopologyDeferral(view *reconcilers.View, worker *topologyMember, version string) error {
	if entry := worker.findEntry(getTopologyCluster(view)); entry != nil && entry.isDeferred {
		return fmt.Errorf("%s takes %s while it is deferred or held", worker, version)
	}
	return nil
}

func checkTopologySingleRollout(view *reconcilers.View, before, after client.Object) error {
	member, updated := newTopologyMember(before), newTopologyMember(after)
	if member == nil || updated == nil || member.version != updated.version || reflect.DeepEqual(member.spec, updated.spec) {
		return nil
	}
	if target := getTopologyCluster(view).Spec.Topology.Version; member.version != target {
		return fmt.Errorf("the spec of %s changes while it has %s and waits for %s", member, member.version, target)
	}
	return nil
}

func isTopologyReconciled(cluster *clusterv1.Cluster) bool {
	condition := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition) && condition.ObservedGeneration == cluster.Generation
}

func checkTopologyCondition(view *reconcilers.View, before, after *clusterv1.Cluster) error {
	if before == nil || after == nil || isTopologyReconciled(before) || !isTopologyReconciled(after) {
		return nil
	}
	return checkTopologyVersion(view, listTopologyMembers(view), after.Spec.Topology.Version)
}

func checkTopologyVersion(view *reconcilers.View, members []*topologyMember, version string) error {
	for _, member := range members {
		if !member.hasCompleted(view, version) {
			return fmt.Errorf("%s has not completed %s", member, version)
		}
	}
	return nil
}
