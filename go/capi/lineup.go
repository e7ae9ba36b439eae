package capi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck"
)

const setName, otherSetName = "set", "other"

// scenario is a MachineSet request with concrete values for what the request leaves unspecified.
type scenario struct {
	rollcheck.MachineSetRequest
	// prioritized counts the Machines that win every tie-break under deletionPolicy.
	prioritized    rollcheck.Removal
	deletionPolicy clusterv1.MachineSetDeletionOrder
	// remediateFailed marks the failed Machines for remediation, as a MachineHealthCheck does.
	remediateFailed bool
}

// category selects the response counter that a Machine contributes to.
type category int

const (
	availableCategory category = iota
	startingCategory
	failedCategory
	deletingCategory
)

// initialMachine is a Machine before the reconcile.
type initialMachine struct {
	*clusterv1.Machine
	category category
}

// batch describes count Machines with the same state.
type batch struct {
	count    int32
	category category
	phase    phase
	mutate   func(*clusterv1.Machine)
}

func (s scenario) getInPlace() rollcheck.InPlace {
	return *cmp.Or(s.InPlace, &rollcheck.InPlace{})
}

// countStarting and countFailed return the sizes of those categories. A starting Machine that is
// marked for remediation counts as failed.
func (s scenario) countStarting() int32 {
	return s.Machines.Starting + s.Machines.Failed - s.countFailed()
}

func (s scenario) countFailed() int32 {
	if s.getInPlace().Move == "" {
		return s.Machines.Failed
	}
	return max(s.Machines.Failed, s.getInPlace().Doomed)
}

// buildObjects returns all objects for the API server, and separately the MachineSet and its
// Machines.
func (s scenario) buildObjects() ([]client.Object, *clusterv1.MachineSet, []initialMachine) {
	revision, inPlace := 1, s.getInPlace()
	// With the current revision, remediation would delete the marked Machines before the move.
	if s.Current && (s.remediateFailed || inPlace.Move == "" || inPlace.Doomed == 0) {
		revision = 2
	}
	deployment := newMachineDeployment(s.Spec, 2)
	set, otherSet := newMachineSet(deployment, setName, s.Spec, revision), newMachineSet(deployment, otherSetName, 0, 0)
	set.Generation, set.Status.ObservedGeneration = 2, 1
	set.Status.Conditions = newNotPausedConditions()
	set.Spec.Deletion.Order = s.deletionPolicy
	set.Annotations[clusterv1.DisableMachineCreateAnnotation] = fmt.Sprint(s.NoCreate)
	if s.ReadyBeforeAvailable {
		set.Spec.Template.Spec.MinReadySeconds = new(int32(7 * 24 * 60 * 60))
	}
	if inPlace.Receives {
		set.Annotations[clusterv1.MachineSetReceiveMachinesFromMachineSetsAnnotation] = otherSet.Name
	}
	if inPlace.Move != "" {
		set.Annotations[clusterv1.MachineSetMoveMachinesToMachineSetAnnotation] = otherSet.Name
	}
	if inPlace.Move == rollcheck.Accepted {
		otherSet.Annotations[clusterv1.MachineSetReceiveMachinesFromMachineSetsAnnotation] = set.Name
	}

	objects := append(newClusterObjects(s.CannotCreate == rollcheck.Preflight), deployment, set, otherSet)
	initialMachines := s.buildMachines(set)
	for _, machine := range initialMachines {
		objects = append(objects, newMachineObjects(machine.Machine)...)
	}
	return objects, set, initialMachines
}

// buildMachines assigns names and creation timestamps in the order s.prioritized, failed,
// available, starting. Deleting Machines are last, so that only the reconciler can prioritize them.
func (s scenario) buildMachines(set *clusterv1.MachineSet) (initialMachines []initialMachine) {
	var acknowledged []string
	acknowledge := func(machine *clusterv1.Machine) {
		markMoved(machine)
		acknowledged = append(acknowledged, machine.Name)
	}
	remainingPrioritized := [deletingCategory + 1]int32{s.prioritized.Available, s.prioritized.Starting, s.prioritized.Failed}
	for _, batch := range s.listBatches(acknowledge) {
		for range batch.count {
			isPrioritized, rank := remainingPrioritized[batch.category] > 0, len(initialMachines)
			remainingPrioritized[batch.category]--
			if !isPrioritized {
				rank += 10_000
			}
			machine := newMachine(set, fmt.Sprintf("m%05d", rank), batch.phase)
			machine.CreationTimestamp = timestampForRank(rank)
			if s.deletionPolicy == clusterv1.NewestMachineSetDeletionOrder {
				machine.CreationTimestamp = timestampForRank(-rank)
			}
			if isPrioritized && s.DeletionOrder == rollcheck.AnyOrder {
				machine.Annotations[clusterv1.DeleteMachineAnnotation] = ""
			}
			if batch.category == startingCategory && s.DeletionOrder == rollcheck.UnhealthyFirst {
				// UnhealthyFirst applies even to a starting Machine that is Ready.
				setConditionsFalse(machine, clusterv1.MachineNodeHealthyCondition)
			}
			if batch.mutate != nil {
				batch.mutate(machine)
			}
			initialMachines = append(initialMachines, initialMachine{machine, batch.category})
		}
	}
	if len(acknowledged) > 0 {
		set.Annotations[clusterv1.AcknowledgedMoveAnnotation] = strings.Join(acknowledged, ",")
	}
	return initialMachines
}

func (s scenario) listBatches(acknowledge func(*clusterv1.Machine)) []batch {
	inPlace, failedPhase, phaseWithNode, phaseWithoutNode := s.getInPlace(), failed, joining, provisioning
	if s.DeletionOrder == rollcheck.AnyOrder {
		failedPhase = unreachable
	}
	if s.ReadyBeforeAvailable {
		phaseWithNode, phaseWithoutNode = ready, ready
	}
	var markedCount, movableCount int32
	var clearNodeRef func(*clusterv1.Machine)
	if inPlace.Move != "" {
		// Only a Machine with a Node is moved, and a response cannot represent moving a failed one.
		clearNodeRef = func(machine *clusterv1.Machine) { machine.Status.NodeRef.Name = "" }
		markedCount, movableCount = min(inPlace.Doomed, s.Machines.Failed), min(s.prioritized.Starting, inPlace.MovableStarting)
	}
	if s.remediateFailed {
		markedCount = s.Machines.Failed
	}
	receivedCount := inPlace.PendingAcknowledge + inPlace.Acknowledged + inPlace.Updating
	return []batch{
		{markedCount, failedCategory, failedPhase, markForRemediation},
		{s.countFailed() - s.Machines.Failed, failedCategory, phaseWithoutNode, markForRemediation},
		{s.Machines.Failed - markedCount, failedCategory, failedPhase, clearNodeRef},
		{s.Machines.Available, availableCategory, available, nil},
		{movableCount, startingCategory, phaseWithNode, nil},
		{inPlace.PendingAcknowledge, startingCategory, available, markMoved},
		{inPlace.Acknowledged, startingCategory, available, acknowledge},
		{inPlace.Updating, startingCategory, available, markUpdating},
		{s.countStarting() - receivedCount - movableCount, startingCategory, phaseWithoutNode, clearNodeRef},
		{s.Machines.Deleting, deletingCategory, failed, markDeleting},
		{s.Machines.DeletingAvailable, deletingCategory, available, markDeleting},
	}
}

// findOutcome reports whether the reconcile deleted the Machine or moved it to another MachineSet.
func (m initialMachine) findOutcome(finalMachines []clusterv1.Machine) (deleted, moved bool) {
	i := slices.IndexFunc(finalMachines, func(machine clusterv1.Machine) bool { return machine.Name == m.Name })
	if i < 0 || finalMachines[i].DeletionTimestamp != nil {
		return m.category != deletingCategory, false
	}
	owner := metav1.GetControllerOf(&finalMachines[i])
	return false, owner == nil || owner.Name != setName
}
