package suites

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

var deploymentInvariants = []reconcilers.Invariant{
	reconcilers.NewWriteInvariant("stays-paused", "a paused MachineDeployment starts no rollout, and an annotated one changes no MachineSet", checkPause),
	reconcilers.NewWriteInvariant("reuses-machine-sets", "no MachineSet is created while one has the same template and has not expired", checkMachineSetCreation),
	reconcilers.NewWriteInvariant("cleans-up-empty-sets", "a MachineSet is deleted only if it is old, scaled to 0 and has no available Machine", checkCleanup),
	reconcilers.NewWriteInvariant("newest-revision", "revisions never decrease, and a new revision is higher than every other", checkRevision),
	reconcilers.NewWriteInvariant("deletion-order", "a scale-down deletes annotated Machines first, then unhealthy ones, then follows spec.deletion.order", checkDeletionOrder),
	reconcilers.NewWriteInvariant("creates-as-specified", "a Machine is created only below spec.replicas, from its MachineSet's template, and after the preflight checks", checkMachineCreation),
	reconcilers.NewWriteInvariant("keeps-machine-spec", "the version of a Machine changes only in an in-place update", checkMachineUpdate),
	reconcilers.NewWriteInvariant("keeps-provider-objects", "a provider object is not deleted while its Machine exists", checkProviderDeletion),
	reconcilers.NewInvariant("remediation-limit", "each MachineSet remediates at most maxInFlight Machines at a time", checkRemediationLimit),
	reconcilers.NewInvariant("in-place-limit", "at most maxSurge + maxUnavailable Machines are updated in place at a time", checkInPlaceLimit),
	reconcilers.NewInvariant("deletes-dependents-first", "a MachineDeployment outlives its MachineSets, and a MachineSet its Machines", checkOwnersExist),
}

func hasPausedAnnotation(object metav1.Object) bool {
	_, isPaused := object.GetAnnotations()[clusterv1.PausedAnnotation]
	return isPaused
}

// isNewlyDeleted reports whether a write requests the deletion of an object.
func isNewlyDeleted[T any, Pointer interface {
	*T
	metav1.Object
}](before, after Pointer) bool {
	return before != nil && !isDeleting(before) && (after == nil || isDeleting(after))
}

func getRevision(object metav1.Object) int {
	revision, _ := strconv.Atoi(object.GetAnnotations()[clusterv1.RevisionAnnotation])
	return revision
}

func getOwnerSet(view *reconcilers.View, machine *clusterv1.Machine) *clusterv1.MachineSet {
	if owner := metav1.GetControllerOf(machine); owner != nil {
		return view.Get[*clusterv1.MachineSet](machine.Namespace, owner.Name)
	}
	return nil
}

// hasSameTemplate compares the fields whose change needs a rollout.
func hasSameTemplate(a, b clusterv1.MachineSpec) bool {
	return a.Version == b.Version && a.FailureDomain == b.FailureDomain &&
		a.InfrastructureRef == b.InfrastructureRef && a.Bootstrap.ConfigRef == b.Bootstrap.ConfigRef
}

func checkPause(view *reconcilers.View, before, after *clusterv1.MachineSet) error {
	switch deployment := view.First[*clusterv1.MachineDeployment](); {
	case deployment == nil || after == nil:
	case before == nil && (getOrZero(deployment.Spec.Paused) || hasPausedAnnotation(deployment)):
		return fmt.Errorf("MachineSet %s was created while the MachineDeployment is paused", after.Name)
	case hasPausedAnnotation(deployment) && *before.Spec.Replicas != *after.Spec.Replicas:
		return fmt.Errorf("MachineSet %s was scaled while the MachineDeployment has the annotation %s", after.Name, clusterv1.PausedAnnotation)
	}
	return nil
}

func checkMachineSetCreation(view *reconcilers.View, before, created *clusterv1.MachineSet) error {
	if before != nil {
		return nil
	}
	deployment := view.First[*clusterv1.MachineDeployment]()
	for _, existing := range view.List[*clusterv1.MachineSet]() {
		if hasSameTemplate(existing.Spec.Template.Spec, created.Spec.Template.Spec) && !isDeleting(existing) && !isExpired(view, existing, deployment) {
			return fmt.Errorf("MachineSet %s was created, but %s has the same template and has not expired", created.Name, existing.Name)
		}
	}
	return nil
}

func checkCleanup(view *reconcilers.View, before, after *clusterv1.MachineSet) error {
	if !isNewlyDeleted(before, after) || isDeleting(view.First[*clusterv1.MachineDeployment]()) {
		return nil
	}
	isAvailable := func(machine *clusterv1.Machine) bool { return getMachinePhase(machine) == reconcilers.Available }
	if *before.Spec.Replicas > 0 || slices.ContainsFunc(view.ListOwned[*clusterv1.Machine](before), isAvailable) {
		return fmt.Errorf("MachineSet %s was deleted with spec.replicas = %d, or with an available Machine", before.Name, *before.Spec.Replicas)
	}
	return nil
}

func checkRevision(view *reconcilers.View, before, after *clusterv1.MachineSet) error {
	if after == nil || before != nil && getRevision(before) == getRevision(after) {
		return nil
	}
	for _, other := range view.List[*clusterv1.MachineSet]() {
		if getRevision(other) >= getRevision(after) {
			return fmt.Errorf("MachineSet %s got revision %d, but %s had revision %d", after.Name, getRevision(after), other.Name, getRevision(other))
		}
	}
	return nil
}

func isRemediating(machine *clusterv1.Machine) bool {
	condition := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	return condition != nil && condition.Reason == clusterv1.MachineSetMachineRemediationMachineDeletingReason
}

// rankForDeletion returns a higher number for a Machine that a scale-down must delete earlier.
func rankForDeletion(machine *clusterv1.Machine, order clusterv1.MachineSetDeletionOrder) []int64 {
	switch {
	case metav1.HasAnnotation(machine.ObjectMeta, clusterv1.DeleteMachineAnnotation):
		return []int64{3}
	case isUpdating(machine):
		return []int64{2}
	case isFailed(machine) || !machine.Status.NodeRef.IsDefined():
		return []int64{1}
	case order == clusterv1.OldestMachineSetDeletionOrder:
		return []int64{0, -machine.CreationTimestamp.Unix()}
	case order == clusterv1.NewestMachineSetDeletionOrder:
		return []int64{0, machine.CreationTimestamp.Unix()}
	}
	return []int64{0}
}

func checkDeletionOrder(view *reconcilers.View, before, after *clusterv1.Machine) error {
	if !isNewlyDeleted(before, after) || isRemediating(before) {
		return nil
	}
	machineSet := getOwnerSet(view, before)
	if machineSet == nil || isDeleting(machineSet) {
		return nil
	}
	order := view.First[*clusterv1.MachineDeployment]().Spec.Deletion.Order
	for _, other := range view.ListOwned[*clusterv1.Machine](machineSet) {
		isPending := metav1.HasAnnotation(other.ObjectMeta, clusterv1.PendingAcknowledgeMoveAnnotation)
		if !isDeleting(other) && !isPending && slices.Compare(rankForDeletion(other, order), rankForDeletion(before, order)) > 0 {
			return fmt.Errorf("Machine %s was deleted before %s, which has a higher deletion priority", before.Name, other.Name)
		}
	}
	return nil
}

func checkMachineCreation(view *reconcilers.View, before, created *clusterv1.Machine) error {
	if before != nil {
		return nil
	}
	machineSet := getOwnerSet(view, created)
	if machineSet == nil {
		return fmt.Errorf("Machine %s was created without an existing MachineSet as its controller", created.Name)
	}
	template := machineSet.Spec.Template.Spec
	switch count := len(view.ListOwned[*clusterv1.Machine](machineSet)); {
	case count >= int(*machineSet.Spec.Replicas):
		return fmt.Errorf("MachineSet %s created a Machine, but has %d and spec.replicas = %d", machineSet.Name, count, *machineSet.Spec.Replicas)
	case created.Spec.Version != template.Version || created.Spec.FailureDomain != template.FailureDomain || getInfrastructureImage(view, created) != template.InfrastructureRef.Name:
		return fmt.Errorf("Machine %s does not match the template of MachineSet %s", created.Name, machineSet.Name)
	case isControlPlaneUpgrading(view):
		return fmt.Errorf("Machine %s was created while the control plane is upgrading", created.Name)
	}
	return nil
}

func checkMachineUpdate(_ *reconcilers.View, before, after *clusterv1.Machine) error {
	if before != nil && after != nil && before.Spec.Version != after.Spec.Version && !isUpdating(after) {
		return fmt.Errorf("the version of Machine %s changed from %s to %s without an in-place update", after.Name, before.Spec.Version, after.Spec.Version)
	}
	return nil
}

func checkProviderDeletion(view *reconcilers.View, before, after *unstructured.Unstructured) error {
	if isNewlyDeleted(before, after) && view.Get[*clusterv1.Machine](before.GetNamespace(), before.GetName()) != nil {
		return fmt.Errorf("%s %s was deleted while its Machine exists", before.GetKind(), before.GetName())
	}
	return nil
}

func checkRemediationLimit(view *reconcilers.View) error {
	deployment := view.First[*clusterv1.MachineDeployment]()
	if deployment == nil || deployment.Spec.Remediation.MaxInFlight == nil {
		return nil
	}
	limit := resolveLimit(deployment.Spec.Remediation.MaxInFlight, int(*deployment.Spec.Replicas), true)
	countsBySet := map[string]int{}
	for _, machine := range view.List[*clusterv1.Machine]() {
		name := machine.Labels[clusterv1.MachineSetNameLabel]
		if isDeleting(machine) && isFailed(machine) {
			countsBySet[name]++
		}
		if countsBySet[name] > limit {
			return fmt.Errorf("MachineSet %s remediates %d Machines, and maxInFlight is %d", name, countsBySet[name], limit)
		}
	}
	return nil
}

func checkInPlaceLimit(view *reconcilers.View) error {
	updating := slices.DeleteFunc(view.List[*clusterv1.Machine](), func(machine *clusterv1.Machine) bool {
		return !isUpdating(machine) || isDeleting(machine)
	})
	if bounds := getDeploymentBounds(view); len(updating) > bounds.MaxSurge+bounds.MaxUnavailable {
		return fmt.Errorf("%d Machines are updated in place, with maxSurge %d and maxUnavailable %d", len(updating), bounds.MaxSurge, bounds.MaxUnavailable)
	}
	return nil
}

func checkOwnersExist(view *reconcilers.View) error {
	if view.First[*clusterv1.MachineDeployment]() == nil && view.First[*clusterv1.MachineSet]() != nil {
		return errors.New("the MachineDeployment was removed before its MachineSets")
	}
	for _, machine := range view.List[*clusterv1.Machine]() {
		if getOwnerSet(view, machine) == nil {
			return fmt.Errorf("the MachineSet of Machine %s was removed before it", machine.Name)
		}
	}
	return nil
}
