package suites

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// checkConverged also accepts a pause, a scale-up without capacity, and a failed Machine whose
// retries are exhausted.
func (state kcpState) checkConverged() error {
	switch {
	case state.kcp == nil && len(state.machines) == 0:
		return nil
	case !state.isActive():
		return errors.New("the deletion has not finished")
	case hasPausedAnnotation(state.kcp):
		return state.checkConditions(metav1.ConditionTrue, clusterv1.PausedCondition)
	case !hasCapacity(state.kcp) && state.findMachine(func(machine *clusterv1.Machine) bool { return machine.Spec.ProviderID == "" }) != nil:
		return state.checkConditions(metav1.ConditionTrue, clusterv1.ScalingUpCondition)
	case state.findMachine(func(machine *clusterv1.Machine) bool {
		return isMarked(machine) && !isDeleting(machine) && state.isCurrent(machine) && state.exceedsRetryLimits(machine)
	}) != nil:
		return state.checkConditions(metav1.ConditionFalse, clusterv1.MachinesReadyCondition)
	}
	if replicas := int(*state.kcp.Spec.Replicas); len(state.machines) != replicas || len(state.etcd.Members) != replicas {
		return fmt.Errorf("%d Machines and %d etcd members exist, expected %d", len(state.machines), len(state.etcd.Members), replicas)
	}
	for _, machine := range state.machines {
		if err := state.checkFinalMachine(machine); err != nil {
			return err
		}
	}
	counts := countByDomain(state.machines)
	for _, domain := range state.listDomains() {
		if other := state.findMachine(func(machine *clusterv1.Machine) bool { return counts[machine.Spec.FailureDomain] > counts[domain]+1 }); other != nil {
			return fmt.Errorf("the Machines are not spread over the failure domains: %v", counts)
		}
	}
	if image := state.view.First[*appsv1.DaemonSet]().Spec.Template.Spec.Containers[0].Image; image != kubeProxyRepository+state.kcp.Spec.Version {
		return fmt.Errorf("kube-proxy has image %s, expected version %s", image, state.kcp.Spec.Version)
	}
	return state.checkFinalStatus()
}

func (state kcpState) checkFinalMachine(machine *clusterv1.Machine) error {
	if isDeleting(machine) || isUpdating(machine) || isFailed(machine) || !state.isHealthy(machine) || state.isOutdated(machine) {
		return fmt.Errorf("%s is not healthy and up to date", machine.Name)
	}
	for _, conditionType := range []string{
		clusterv1.MachineUpToDateCondition,
		controlplanev1.KubeadmControlPlaneMachineAPIServerPodHealthyCondition, controlplanev1.KubeadmControlPlaneMachineControllerManagerPodHealthyCondition,
		controlplanev1.KubeadmControlPlaneMachineSchedulerPodHealthyCondition, controlplanev1.KubeadmControlPlaneMachineEtcdPodHealthyCondition,
		controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition,
	} {
		if !hasCondition(machine, conditionType) {
			return fmt.Errorf("condition %s of %s is not True", conditionType, machine.Name)
		}
	}
	template := state.kcp.Spec.MachineTemplate
	if !hasCleanupHook(machine) || !equality.Semantic.DeepEqual(machine.Spec.Deletion.NodeDrainTimeoutSeconds, template.Spec.Deletion.NodeDrainTimeoutSeconds) {
		return fmt.Errorf("%s lacks the pre-terminate hook, or the template's nodeDrainTimeoutSeconds", machine.Name)
	}
	config := state.getKubeadmConfig(machine)
	if !metav1.HasAnnotation(config.ObjectMeta, clusterv1.MachineCertificatesExpiryDateAnnotation) {
		return fmt.Errorf("the KubeadmConfig of %s has no certificate expiry", machine.Name)
	}
	for _, object := range []metav1.Object{machine, config, listProviderObjects(state.view, machine)[0]} {
		for _, key := range []string{initialKey, addedKey} {
			if object.GetLabels()[key] != template.ObjectMeta.Labels[key] || object.GetAnnotations()[key] != template.ObjectMeta.Annotations[key] {
				return fmt.Errorf("label or annotation %s of %s or its provider objects differs from the template", key, machine.Name)
			}
		}
	}
	return nil
}

func (state kcpState) checkFinalStatus() error {
	status, replicas := state.kcp.Status, *state.kcp.Spec.Replicas
	counts := []int32{getOrZero(status.Replicas), getOrZero(status.ReadyReplicas), getOrZero(status.AvailableReplicas), getOrZero(status.UpToDateReplicas)}
	switch {
	case slices.ContainsFunc(counts, func(count int32) bool { return count != replicas }):
		return fmt.Errorf("the status has %v total, ready, available and up-to-date replicas, expected %d", counts, replicas)
	case len(status.Versions) != 1 || status.Versions[0].Version != state.kcp.Spec.Version:
		return fmt.Errorf("status.versions is %v, expected only %s", status.Versions, state.kcp.Spec.Version)
	case status.ObservedGeneration != state.kcp.Generation:
		return errors.New("status.observedGeneration is not the current generation")
	}
	return errors.Join(
		state.checkConditions(metav1.ConditionTrue, clusterv1.AvailableCondition, clusterv1.MachinesReadyCondition, clusterv1.MachinesUpToDateCondition,
			controlplanev1.KubeadmControlPlaneInitializedCondition, controlplanev1.KubeadmControlPlaneCertificatesAvailableCondition,
			controlplanev1.KubeadmControlPlaneEtcdClusterHealthyCondition, controlplanev1.KubeadmControlPlaneControlPlaneComponentsHealthyCondition),
		state.checkConditions(metav1.ConditionFalse, clusterv1.RollingOutCondition, clusterv1.ScalingUpCondition, clusterv1.ScalingDownCondition,
			clusterv1.RemediatingCondition, clusterv1.DeletingCondition, clusterv1.PausedCondition),
	)
}

func (state kcpState) checkConditions(expected metav1.ConditionStatus, conditionTypes ...string) error {
	for _, conditionType := range conditionTypes {
		if !meta.IsStatusConditionPresentAndEqual(state.kcp.Status.Conditions, conditionType, expected) {
			return fmt.Errorf("condition %s of the KubeadmControlPlane is not %s", conditionType, expected)
		}
	}
	return nil
}
