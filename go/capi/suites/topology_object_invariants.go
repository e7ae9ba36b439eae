package suites

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	topologyReferencesExist = "references-exist"
	topologyNoDuplicates    = "no-duplicates"
	noNeedlessRotation      = "no-needless-rotation"
)

var topologyObjectInvariants = []reconcilers.Invariant{
	reconcilers.NewInvariant(topologyReferencesExist, "every template and provider object that is referenced exists", checkTopologyReferences),
	reconcilers.NewAnyWriteInvariant(topologyNoDuplicates, "each control plane, infrastructure cluster and topology entry has at most one object", checkTopologyDuplicates),
	reconcilers.NewAnyWriteInvariant("no-needless-deletion", "a worker or MachineHealthCheck is deleted only if the topology no longer has it", checkTopologyDeletion),
	reconcilers.NewWriteInvariant(noNeedlessRotation, "a template is replaced only by one with a different spec", checkTopologyRotation),
	reconcilers.NewWriteInvariant("cleanup-after-error", "a failed reconcile leaves no unreferenced object, except the one whose own write failed", checkTopologyCleanup),
	reconcilers.NewWriteInvariant("templates-immutable", "no template's spec changes in place, and the ClusterClass's templates do not change at all", checkTopologyTemplateWrite),
	reconcilers.NewAnyWriteInvariant("unmanaged-fields-kept", "replicas that the topology does not set, and other writers' labels, are not changed", checkUnmanagedTopologyFields),
	reconcilers.NewAnyWriteInvariant("inactive-when-paused", "only the Cluster's status is written while it is paused or its ClusterClass is not reconciled, and no owned object while it is deleting", checkTopologyInactive),
}

func checkTopologyReferences(view *reconcilers.View) error {
	for _, reference := range listTopologyReferences(view) {
		if getTopologyObject(view, reference) == nil {
			return fmt.Errorf("%s %s is referenced, but does not exist", reference.Kind, reference.Name)
		}
	}
	return nil
}

func checkTopologyDuplicates(view *reconcilers.View, before, created client.Object) error {
	if before != nil {
		return nil
	}
	if kind := created.GetObjectKind().GroupVersionKind().Kind; (kind == controlPlaneKind || kind == infraClusterKind) && len(view.ListUnstructured(kind)) > 0 {
		return fmt.Errorf("%s is a second %s", created.GetName(), kind)
	}
	if worker := newTopologyMember(created); worker.isWorker() {
		if existing := (topologyEntry{kind: worker.kind, name: worker.entryName}).findWorker(listTopologyWorkers(view)); existing != nil {
			return fmt.Errorf("%s is created for the entry %s, which has %s", worker, worker.entryName, existing)
		}
	}
	return nil
}

func checkTopologyDeletion(view *reconcilers.View, before, after client.Object) error {
	if before == nil || isDeleting(before) || after != nil && !isDeleting(after) {
		return nil
	}
	cluster := getTopologyCluster(view)
	if worker := newTopologyMember(before); worker.isWorker() && worker.findEntry(cluster) != nil {
		return fmt.Errorf("%s is deleted, but the topology has the entry %s", worker, worker.entryName)
	}
	if _, ok := before.(*clusterv1.MachineHealthCheck); ok {
		for _, desired := range listDesiredMembers(view, cluster) {
			if desired.member != nil && desired.member.object.GetName() == before.GetName() && desired.hasHealthCheck() {
				return fmt.Errorf("the MachineHealthCheck of %s is deleted, but it is enabled", desired.member)
			}
		}
	}
	return nil
}

func isTopologyTemplate(object *unstructured.Unstructured) bool {
	return object != nil && strings.HasSuffix(object.GetKind(), templateSuffix)
}

func isTopologyOwned(object client.Object) bool {
	_, isOwned := object.GetLabels()[clusterv1.ClusterTopologyOwnedLabel]
	return isOwned
}

func checkTopologyRotation(view *reconcilers.View, before, created *unstructured.Unstructured) error {
	if before != nil || !isTopologyTemplate(created) {
		return nil
	}
	for _, member := range listTopologyMembers(view) {
		if member.entryName != created.GetLabels()[clusterv1.ClusterTopologyMachineDeploymentNameLabel] {
			continue
		}
		for _, reference := range member.references {
			current := getTopologyObject(view, reference)
			if current != nil && current.GetKind() == created.GetKind() && reflect.DeepEqual(current.Object["spec"], created.Object["spec"]) {
				return fmt.Errorf("%s %s has the same spec as %s, which %s uses", created.GetKind(), created.GetName(), current.GetName(), member)
			}
		}
	}
	return nil
}

// listUnreferencedTopologyObjects returns the kind and name of each such object that the reconciler created.
func listUnreferencedTopologyObjects(view *reconcilers.View) (names []string) {
	references := listTopologyReferences(view)
	for _, kind := range providerKinds {
		for _, object := range view.ListUnstructured(kind) {
			if isTopologyOwned(object) && !slices.Contains(references, newProviderReference(kind, object.GetName())) {
				names = append(names, kind+"/"+object.GetName())
			}
		}
	}
	return names
}

// checkTopologyCleanup checks the write that reports a failure, once the Cluster has its references.
func checkTopologyCleanup(view *reconcilers.View, before, after *clusterv1.Cluster) error {
	hasFailed := func(cluster *clusterv1.Cluster) bool {
		condition := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
		return getOrZero(condition).Reason == clusterv1.ClusterTopologyReconciledFailedReason
	}
	if before == nil || after == nil || !before.Spec.ControlPlaneRef.IsDefined() || hasFailed(before) || !hasFailed(after) {
		return nil
	}
	if leaked := listUnreferencedTopologyObjects(view); len(leaked) > 1 {
		return fmt.Errorf("after a failed reconcile, nothing refers to %v", leaked)
	}
	return nil
}

func checkTopologyTemplateWrite(_ *reconcilers.View, before, after *unstructured.Unstructured) error {
	switch {
	case !isTopologyTemplate(before):
		return nil
	case !isTopologyOwned(before):
		return fmt.Errorf("the ClusterClass's %s %s is changed or deleted", before.GetKind(), before.GetName())
	case after != nil && !reflect.DeepEqual(before.Object["spec"], after.Object["spec"]):
		return fmt.Errorf("the spec of %s %s changes in place", before.GetKind(), before.GetName())
	}
	return nil
}

func checkUnmanagedTopologyFields(view *reconcilers.View, before, after client.Object) error {
	member := newTopologyMember(before)
	if member == nil || after == nil {
		return nil
	}
	if before.GetLabels()[unmanagedLabel] != after.GetLabels()[unmanagedLabel] {
		return fmt.Errorf("%s loses the label %s", member, unmanagedLabel)
	}
	deployment, ok := before.(*clusterv1.MachineDeployment)
	if !ok {
		return nil
	}
	entry := member.findEntry(getTopologyCluster(view))
	from, to := getOrZero(deployment.Spec.Replicas), getOrZero(after.(*clusterv1.MachineDeployment).Spec.Replicas)
	if entry != nil && entry.content.(*clusterv1.MachineDeploymentTopology).Replicas == nil && from != to {
		return fmt.Errorf("%s is scaled from %d to %d, but its entry sets no replicas", member, from, to)
	}
	return nil
}

func isTopologyPaused(cluster *clusterv1.Cluster) bool {
	return getOrZero(cluster.Spec.Paused) || hasPausedAnnotation(cluster)
}

func checkTopologyInactive(view *reconcilers.View, before, after client.Object) error {
	cluster, class := getTopologyCluster(view), getTopologyClass(view)
	updated, isCluster := after.(*clusterv1.Cluster)
	if isCluster && maps.Equal(cluster.Annotations, updated.Annotations) && reflect.DeepEqual(cluster.Spec, updated.Spec) {
		return nil
	}
	switch {
	case isTopologyPaused(cluster):
		return fmt.Errorf("%s occurs while the Cluster is paused", describeTopologyWrite(before, after))
	case isDeleting(cluster) && !isCluster && findHookRequest(before, after) != beforeClusterDelete:
		return fmt.Errorf("%s occurs while the Cluster is deleting", describeTopologyWrite(before, after))
	case !isDeleting(cluster) && class.Status.ObservedGeneration != class.Generation:
		return fmt.Errorf("%s occurs while the ClusterClass is not reconciled", describeTopologyWrite(before, after))
	}
	return nil
}
