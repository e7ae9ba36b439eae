package suites

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// checkDeploymentConverged returns the first way in which the objects differ from what the
// MachineDeployment asks for.
func checkDeploymentConverged(view *reconcilers.View) error {
	deployment, machineSets := view.First[*clusterv1.MachineDeployment](), view.List[*clusterv1.MachineSet]()
	machines := view.List[*clusterv1.Machine]()
	switch {
	case deployment == nil && len(machineSets)+len(machines) == 0:
		return checkProviderObjects(view, nil)
	case deployment == nil || isDeleting(deployment):
		return fmt.Errorf("the MachineDeployment is deleted, and %d MachineSets and %d Machines remain", len(machineSets), len(machines))
	case deployment.Spec.Template.Spec.InfrastructureRef.Name == brokenImage || hasPausedAnnotation(deployment):
		// The rollout cannot complete. The bounds check that it halts safely.
		return nil
	case getOrZero(deployment.Spec.Paused):
		return checkPausedScaling(view, machineSets)
	case len(machineSets) != 1:
		return fmt.Errorf("%d MachineSets exist, expected 1", len(machineSets))
	case len(machines) != int(*deployment.Spec.Replicas):
		return fmt.Errorf("%d Machines exist, expected spec.replicas = %d", len(machines), *deployment.Spec.Replicas)
	case isExpired(view, machineSets[0], deployment):
		return fmt.Errorf("MachineSet %s was created before spec.rollout.after", machineSets[0].Name)
	}
	for _, machine := range machines {
		if err := checkWorker(view, machine, deployment); err != nil {
			return fmt.Errorf("Machine %s %w", machine.Name, err)
		}
	}
	if err := checkMachineSet(machineSets[0], deployment); err != nil {
		return fmt.Errorf("MachineSet %s %w", machineSets[0].Name, err)
	}
	if err := checkProviderObjects(view, machines); err != nil || !metav1.HasAnnotation(deployment.ObjectMeta, fullStatusAnnotation) {
		return err
	}
	return checkDeploymentStatus(deployment)
}

// checkPausedScaling checks that a paused MachineDeployment has scaled its MachineSets.
func checkPausedScaling(view *reconcilers.View, machineSets []*clusterv1.MachineSet) error {
	total, activeCount := 0, 0
	for _, machineSet := range machineSets {
		desired, actual := int(*machineSet.Spec.Replicas), len(view.ListOwned[*clusterv1.Machine](machineSet))
		if actual != desired {
			return fmt.Errorf("MachineSet %s has %d Machines, expected spec.replicas = %d", machineSet.Name, actual, desired)
		}
		total, activeCount = total+desired, activeCount+min(desired, 1)
	}
	bounds := getDeploymentBounds(view)
	minimum, maximum := bounds.Replicas, bounds.Replicas
	if activeCount > 1 {
		minimum, maximum = minimum-bounds.MaxUnavailable, maximum+bounds.MaxSurge
	}
	if total < minimum || total > maximum {
		return fmt.Errorf("the paused MachineDeployment has %d Machines, expected %d to %d", total, minimum, maximum)
	}
	return nil
}

// isExpired reports whether spec.rollout.after requires a newer MachineSet.
func isExpired(view *reconcilers.View, machineSet *clusterv1.MachineSet, deployment *clusterv1.MachineDeployment) bool {
	after := deployment.Spec.Rollout.After.Time
	return !after.IsZero() && after.Before(view.Now()) && machineSet.CreationTimestamp.Time.Before(after)
}

func checkWorker(view *reconcilers.View, machine *clusterv1.Machine, deployment *clusterv1.MachineDeployment) error {
	template := deployment.Spec.Template
	if phase := getMachinePhase(machine); phase != reconcilers.Available || isUpdating(machine) {
		return fmt.Errorf("is in phase %s, or has an unfinished in-place update", phase)
	}
	if !matchesTemplate(view, machine, deployment) {
		return fmt.Errorf("does not have the template's version, failure domain, infrastructure or bootstrap configuration")
	}
	actual, expected := machine.Spec, template.Spec
	for field, values := range map[string][2]any{
		"minReadySeconds":                         {actual.MinReadySeconds, expected.MinReadySeconds},
		"readinessGates":                          {actual.ReadinessGates, expected.ReadinessGates},
		"deletion.nodeDrainTimeoutSeconds":        {actual.Deletion.NodeDrainTimeoutSeconds, expected.Deletion.NodeDrainTimeoutSeconds},
		"deletion.nodeDeletionTimeoutSeconds":     {actual.Deletion.NodeDeletionTimeoutSeconds, expected.Deletion.NodeDeletionTimeoutSeconds},
		"deletion.nodeVolumeDetachTimeoutSeconds": {actual.Deletion.NodeVolumeDetachTimeoutSeconds, expected.Deletion.NodeVolumeDetachTimeoutSeconds},
	} {
		if !reflect.DeepEqual(values[0], values[1]) {
			return fmt.Errorf("does not have the template's spec.%s", field)
		}
	}
	objects := []metav1.Object{machine}
	for _, object := range listProviderObjects(view, machine) {
		objects = append(objects, object)
	}
	for _, object := range objects {
		if !maps.Equal(selectUserEntries(object.GetLabels()), selectUserEntries(template.Labels)) ||
			!maps.Equal(selectUserEntries(object.GetAnnotations()), selectUserEntries(template.Annotations)) {
			return fmt.Errorf("or one of its provider objects does not have the template's labels and annotations")
		}
	}
	return nil
}

// selectUserEntries returns the labels or annotations that the scenarios edit.
func selectUserEntries(entries map[string]string) map[string]string {
	selected := maps.Clone(entries)
	maps.DeleteFunc(selected, func(key, _ string) bool { return key != initialKey && key != addedKey })
	return selected
}

func checkMachineSet(machineSet *clusterv1.MachineSet, deployment *clusterv1.MachineDeployment) error {
	replicas, status := *deployment.Spec.Replicas, machineSet.Status
	counts := []*int32{machineSet.Spec.Replicas, status.Replicas, status.ReadyReplicas, status.AvailableReplicas}
	switch {
	case slices.ContainsFunc(counts, func(count *int32) bool { return getOrZero(count) != replicas }):
		return fmt.Errorf("does not have %d in spec.replicas and in each status count", replicas)
	case status.ObservedGeneration != machineSet.Generation:
		return fmt.Errorf("has not observed its generation")
	case getRevision(machineSet) != getRevision(deployment):
		return fmt.Errorf("has revision %d, and the MachineDeployment has %d", getRevision(machineSet), getRevision(deployment))
	case machineSet.Spec.Deletion.Order != deployment.Spec.Deletion.Order:
		return fmt.Errorf("does not have the MachineDeployment's spec.deletion.order")
	case machineSet.Annotations[clusterv1.DisableMachineCreateAnnotation] == "true":
		return fmt.Errorf("is current, but has the annotation %s", clusterv1.DisableMachineCreateAnnotation)
	}
	return nil
}

// checkProviderObjects returns an error if a provider object belongs to none of machines.
func checkProviderObjects(view *reconcilers.View, machines []*clusterv1.Machine) error {
	for _, object := range slices.Concat(view.ListUnstructured(infraMachineKind), view.ListUnstructured(bootstrapConfigKind)) {
		if !slices.ContainsFunc(machines, func(machine *clusterv1.Machine) bool { return machine.Name == object.GetName() }) {
			return fmt.Errorf("%s %s has no Machine", object.GetKind(), object.GetName())
		}
	}
	return nil
}

func checkDeploymentStatus(deployment *clusterv1.MachineDeployment) error {
	status := deployment.Status
	for _, count := range []*int32{status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpToDateReplicas} {
		if getOrZero(count) != *deployment.Spec.Replicas {
			return fmt.Errorf("a status count of the MachineDeployment is %d, expected %d", getOrZero(count), *deployment.Spec.Replicas)
		}
	}
	if status.ObservedGeneration != deployment.Generation || status.Phase != string(clusterv1.MachineDeploymentPhaseRunning) {
		return fmt.Errorf("the MachineDeployment has not observed its generation, or has phase %s", status.Phase)
	}
	for conditionType, expected := range map[string]metav1.ConditionStatus{
		clusterv1.AvailableCondition: metav1.ConditionTrue, clusterv1.MachinesReadyCondition: metav1.ConditionTrue,
		clusterv1.MachinesUpToDateCondition: metav1.ConditionTrue, clusterv1.RollingOutCondition: metav1.ConditionFalse,
		clusterv1.ScalingUpCondition: metav1.ConditionFalse, clusterv1.ScalingDownCondition: metav1.ConditionFalse,
		clusterv1.RemediatingCondition: metav1.ConditionFalse,
	} {
		if !meta.IsStatusConditionPresentAndEqual(status.Conditions, conditionType, expected) {
			return fmt.Errorf("condition %s of the MachineDeployment is not %s", conditionType, expected)
		}
	}
	return nil
}
