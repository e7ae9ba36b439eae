package suites

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"rollcheck/reconcilers"
)

// setConditions sets each of conditionTypes on machine.
func setConditions(editor *reconcilers.Editor, machine *clusterv1.Machine, isTrue bool, conditionTypes ...string) {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[isTrue]
	for _, conditionType := range conditionTypes {
		meta.SetStatusCondition(&machine.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: "Simulated", LastTransitionTime: metav1.NewTime(editor.Now()),
		})
	}
	// The order of the writes must not show in the result.
	slices.SortFunc(machine.Status.Conditions, func(a, b metav1.Condition) int { return strings.Compare(a.Type, b.Type) })
}

func hasCondition(machine *clusterv1.Machine, conditionType string) bool {
	return meta.IsStatusConditionTrue(machine.Status.Conditions, conditionType)
}

func isDeleting(object metav1.Object) bool { return object.GetDeletionTimestamp() != nil }

func isFailed(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition)
}

// isUpdating reports whether an in-place update has been requested for machine.
func isUpdating(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.UpdateInProgressAnnotation)
}

func getMachinePhase(machine *clusterv1.Machine) reconcilers.Phase {
	isAvailable := hasCondition(machine, clusterv1.MachineAvailableCondition)
	isHarmlessUpdate := strings.Contains(machine.Annotations[clusterv1.UpdateInProgressAnnotation], `"affectsAvailability":false`)
	switch {
	case isDeleting(machine):
		return reconcilers.Terminating
	case isFailed(machine):
		return reconcilers.Failed
	case isUpdating(machine) && !isHarmlessUpdate:
		return reconcilers.Updating
	case isAvailable:
		return reconcilers.Available
	}
	return reconcilers.Starting
}

// failMachine makes machine unhealthy, and marks it as a MachineHealthCheck would.
func failMachine(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	setConditions(editor, machine, false, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition,
		clusterv1.MachineNodeHealthyCondition, clusterv1.MachineHealthCheckSucceededCondition, clusterv1.MachineOwnerRemediatedCondition)
}

// listProviderObjects returns the InfraMachine and the BootstrapConfig of machine, if they exist.
func listProviderObjects(view *reconcilers.View, machine *clusterv1.Machine) (objects []*unstructured.Unstructured) {
	for _, reference := range []clusterv1.ContractVersionedObjectReference{machine.Spec.InfrastructureRef, machine.Spec.Bootstrap.ConfigRef} {
		if !reference.IsDefined() {
			continue
		}
		if object := view.GetUnstructured(reference.Kind, machine.Namespace, reference.Name); object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// adoptProviderObjects makes machine the only owner of its provider objects.
func adoptProviderObjects(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	for _, object := range listProviderObjects(editor.View, machine) {
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(machine, clusterv1.GroupVersion.WithKind("Machine"))})
		editor.Update(object)
	}
}

// removeMachine deletes the provider objects of a deleting machine, and removes its finalizer.
func removeMachine(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	for _, object := range listProviderObjects(editor.View, machine) {
		editor.Delete(object)
	}
	controllerutil.RemoveFinalizer(machine, clusterv1.MachineFinalizer)
}

// finishUpdate completes the in-place update of machine, and returns false if it has not started.
func finishUpdate(editor *reconcilers.Editor, machine *clusterv1.Machine) bool {
	if !metav1.HasAnnotation(machine.ObjectMeta, runtimev1.PendingHooksAnnotation) || !machine.Status.NodeRef.IsDefined() || isDeleting(machine) {
		return false
	}
	for _, object := range listProviderObjects(editor.View, machine) {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", clusterv1.UpdateInProgressAnnotation)
		editor.Update(object)
	}
	delete(machine.Annotations, clusterv1.UpdateInProgressAnnotation)
	delete(machine.Annotations, runtimev1.PendingHooksAnnotation)
	return true
}

// getInfrastructureImage returns the name of the template that the InfraMachine of machine was cloned from.
func getInfrastructureImage(view *reconcilers.View, machine *clusterv1.Machine) string {
	return getProviderImage(view, machine.Spec.InfrastructureRef)
}

// getProviderImage returns spec.image of a provider object, or "" if it does not exist.
func getProviderImage(view *reconcilers.View, reference clusterv1.ContractVersionedObjectReference) (image string) {
	if !reference.IsDefined() {
		return ""
	}
	if object := view.GetUnstructured(reference.Kind, Cluster.Namespace, reference.Name); object != nil {
		image, _, _ = unstructured.NestedString(object.Object, "spec", "image")
	}
	return image
}

// keepPausedCondition returns the only condition that a reconciler reads from its own object.
func keepPausedCondition(conditions []metav1.Condition) []metav1.Condition {
	return slices.DeleteFunc(conditions, func(condition metav1.Condition) bool { return condition.Type != clusterv1.PausedCondition })
}
