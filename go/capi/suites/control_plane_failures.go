package suites

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// failedStartupsAnnotation on the KubeadmControlPlane is the number of occurrences of failStartup.
const failedStartupsAnnotation = "rollcheck/failed-startups"

// hostFailure is a way in which a control plane Machine fails.
type hostFailure struct {
	name  string
	apply func(*reconcilers.Editor, *clusterv1.Machine)
}

var (
	// nodeFailure leaves every static pod running.
	nodeFailure      = hostFailure{"is marked for remediation", failMachine}
	apiServerFailure = newPodFailure(apiServerComponent)
	powerFailure     = hostFailure{"loses power", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		updateEtcdMember(editor, machine.Name, func(member *etcdMember) { member.IsStopped = true })
		node := editor.Get[*corev1.Node]("", machine.Name)
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute})
		node.Status.Conditions[0].Status = corev1.ConditionUnknown
		editor.Update(node)
		setNodeUnhealthy(editor, machine)
	}}
	alarmFailure = hostFailure{"raises an etcd alarm", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		updateEtcdMember(editor, machine.Name, func(member *etcdMember) { member.HasAlarm = true })
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, alarmAnnotation, "")
	}}

	// failStartup counts its occurrences, so that maxRetry is checked without the reconciler's records.
	failStartup = reconcilers.NewFailure("fails to start, and is marked for remediation", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if machine.Status.NodeRef.IsDefined() && getMachinePhase(machine) == reconcilers.Starting {
			failMachine(editor, machine)
			state := readKCPState(editor.View)
			metav1.SetMetaDataAnnotation(&state.kcp.ObjectMeta, failedStartupsAnnotation, strconv.Itoa(state.countFailedStartups()+1))
			editor.Update(state.kcp)
		}
	})
	// markFailedMachine is a MachineHealthCheck whose timeout expires.
	markFailedMachine = reconcilers.NewRule("fails its health check", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if isFailed(machine) && !isMarked(machine) && !isDeleting(machine) {
			failMachine(editor, machine)
		}
	})
	disarmAlarm = reconcilers.NewUserRule("has its etcd alarm disarmed", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if metav1.HasAnnotation(machine.ObjectMeta, alarmAnnotation) {
			updateEtcdMember(editor, machine.Name, func(member *etcdMember) { member.HasAlarm = false })
			delete(machine.Annotations, alarmAnnotation)
		}
	})
)

func (state kcpState) countFailedStartups() int {
	count, _ := strconv.Atoi(state.kcp.Annotations[failedStartupsAnnotation])
	return count
}

func newPodFailure(component string) hostFailure {
	return hostFailure{"loses " + component, func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		editor.Update(newStaticPod(component, machine, false))
		setNodeUnhealthy(editor, machine)
	}}
}

func setNodeUnhealthy(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	setConditions(editor, machine, false, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition, clusterv1.MachineNodeHealthyCondition)
}

// withMark returns a failure that a MachineHealthCheck marks in the same step.
func (failure hostFailure) withMark() hostFailure {
	return hostFailure{failure.name + ", and is marked for remediation", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		failure.apply(editor, machine)
		failMachine(editor, machine)
	}}
}

// newRule returns a rule by which any available Machine may fail, unless etcd's quorum or the last
// API server depends on it.
func (failure hostFailure) newRule() reconcilers.Rule {
	return reconcilers.NewFailure(failure.name, func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if getMachinePhase(machine) != reconcilers.Available {
			return
		}
		if state := readKCPState(editor.View); state.etcd.survivesStop(machine.Name) && state.hasOtherAPIServer(machine) {
			failure.apply(editor, machine)
		}
	})
}

// newEdit returns an edit that fails only the Machine at index in order of age, oldest first.
func (failure hostFailure) newEdit(index int) reconcilers.Edit {
	return editKCPMachine(index, failure.name, failure.apply)
}
