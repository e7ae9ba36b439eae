package capi

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
)

// phase is the lifecycle phase of a Machine.
type phase int

const (
	provisioning phase = iota // No Node exists.
	joining                   // The Node is not Ready yet.
	ready                     // Ready, but minReadySeconds has not elapsed.
	available
	failed      // The Node has Ready=False.
	unreachable // The Node has Ready=Unknown.
)

func newMachine(machineSet *clusterv1.MachineSet, name string, phase phase) *clusterv1.Machine {
	machine := &clusterv1.Machine{ObjectMeta: newObjectMeta(name)}
	machine.Labels = maps.Clone(machineSet.Labels)
	machine.Labels[clusterv1.MachineSetNameLabel] = machineSet.Name
	machine.OwnerReferences = newControllerReferences("MachineSet", machineSet)
	machine.Finalizers = []string{clusterv1.MachineFinalizer}
	machineSet.Spec.Template.Spec.DeepCopyInto(&machine.Spec)
	machine.Spec.InfrastructureRef = newProviderReference(infraMachineKind, name)
	if phase != provisioning {
		machine.Status.NodeRef.Name = name
	}

	readyStatus := toConditionStatus(phase == ready || phase == available)
	if phase == unreachable {
		readyStatus = metav1.ConditionUnknown
	}
	machine.Status.Conditions = []metav1.Condition{
		newCondition(clusterv1.MachineNodeHealthyCondition, readyStatus),
		newCondition(clusterv1.MachineReadyCondition, readyStatus),
		newCondition(clusterv1.MachineAvailableCondition, toConditionStatus(phase == available)),
		newCondition(clusterv1.MachineUpToDateCondition, toConditionStatus(machineSet.Spec.Template.Spec.Version == currentVersion)),
	}
	return machine
}

func newCondition(conditionType string, status metav1.ConditionStatus) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: "Observed", LastTransitionTime: timestampForRank(0)}
}

func toConditionStatus(value bool) metav1.ConditionStatus {
	if value {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

func setConditionsFalse(machine *clusterv1.Machine, conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		meta.SetStatusCondition(&machine.Status.Conditions, newCondition(conditionType, metav1.ConditionFalse))
	}
}

func markDeleting(machine *clusterv1.Machine) {
	machine.DeletionTimestamp = new(timestampForRank(0))
}

// markForRemediation sets the conditions that a MachineHealthCheck sets on an unhealthy Machine.
func markForRemediation(machine *clusterv1.Machine) {
	setConditionsFalse(machine, clusterv1.MachineHealthCheckSucceededCondition, clusterv1.MachineOwnerRemediatedCondition)
}

// markMoved sets the annotations that the source MachineSet sets when it moves a Machine.
func markMoved(machine *clusterv1.Machine) {
	machine.Annotations[clusterv1.PendingAcknowledgeMoveAnnotation] = ""
	markUpdateInProgress(machine)
}

// markUpdating sets the annotations that the target MachineSet sets when it starts the update.
func markUpdating(machine *clusterv1.Machine) {
	machine.Annotations[runtimev1.PendingHooksAnnotation] = "UpdateMachine"
	markUpdateInProgress(machine)
}

func markUpdateInProgress(machine *clusterv1.Machine) {
	machine.Annotations[clusterv1.UpdateInProgressAnnotation] = ""
	setConditionsFalse(machine, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition, clusterv1.MachineUpToDateCondition)
}
