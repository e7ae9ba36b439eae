package suites

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// isRemediation reports whether operation deletes a marked Machine that a scale-down could not.
func (state kcpState) isRemediation(operation machineOperation, machine *clusterv1.Machine) bool {
	if operation != machineDeletion || !isMarked(machine) {
		return false
	}
	bounds := getKCPBounds(state.view)
	isSurplus := len(state.machines) > bounds.Replicas || bounds.MaxSurge == 0 && len(state.machines) == bounds.Replicas && state.isOutdated(machine)
	blocker := state.findMachine(func(other *clusterv1.Machine) bool {
		return other.Name != machine.Name && (isDeleting(other) || !state.isHealthy(other))
	})
	return !isSurplus || blocker != nil || state.checkScaleDown(machine) != nil
}

func (state kcpState) checkRemediation(operation machineOperation, machine *clusterv1.Machine) error {
	if !state.isRemediation(operation, machine) {
		return nil
	}
	blocker := state.findMachine(func(other *clusterv1.Machine) bool {
		return isDeleting(other) || !other.Status.NodeRef.IsDefined() && !isMarked(other)
	})
	maxRetry := state.kcp.Spec.Remediation.MaxRetry
	switch previous := state.getRemediationInProgress(); {
	case blocker != nil:
		return fmt.Errorf("%s is remediated while %s is deleting or provisioning", machine.Name, blocker.Name)
	case previous != nil && state.findMachine(previous.isReplacedBy) == nil:
		return fmt.Errorf("%s is remediated before %s is replaced", machine.Name, previous.Machine)
	case state.exceedsRetryLimits(machine) || maxRetry != nil && state.countFailedStartups()-1 > int(*maxRetry):
		return fmt.Errorf("%s is remediated beyond maxRetry, or within retryPeriodSeconds", machine.Name)
	case machine.Status.NodeRef.IsDefined() && !state.etcd.withoutMember(machine.Name).hasMajority(etcdMember.isHealthy):
		return fmt.Errorf("etcd has no healthy majority without %s; the members are %+v", machine.Name, state.etcd.Members)
	}
	return nil
}

func (record remediationRecord) isReplacedBy(machine *clusterv1.Machine) bool {
	replaced := parseRemediation(machine, controlplanev1.RemediationForAnnotation)
	return replaced != nil && replaced.Machine == record.Machine
}

func (state kcpState) checkRemediationOrder(operation machineOperation, machine *clusterv1.Machine) error {
	if !state.isRemediation(operation, machine) {
		return nil
	}
	getHealth := func(machine *clusterv1.Machine) []int {
		// A pod on a stopped host does not work, whatever its last status is.
		isRunning := state.etcd.matchMember(machine.Name, etcdMember.isRunningVoter)
		criteria := []bool{machine.Status.NodeRef.IsDefined(), !state.etcd.matchMember(machine.Name, func(member etcdMember) bool { return member.HasAlarm })}
		for _, component := range []string{"etcd", apiServerComponent, "kube-controller-manager", "kube-scheduler"} {
			criteria = append(criteria, isRunning && state.isPodReady(component, machine))
		}
		return encodeRank(criteria...)
	}
	expected := slices.MinFunc(selectKCPMachines(state.machines, isMarked), func(a, b *clusterv1.Machine) int { return slices.Compare(getHealth(a), getHealth(b)) })
	if expected.Name != machine.Name {
		return fmt.Errorf("%s is remediated before %s", machine.Name, expected.Name)
	}
	return nil
}

func (state kcpState) checkRetryCount(_, after *controlplanev1.KubeadmControlPlane) error {
	if after == nil {
		return nil
	}
	record, previous := parseRemediation(after, controlplanev1.RemediationInProgressAnnotation), state.getRemediationInProgress()
	if record == nil || previous != nil && previous.Machine == record.Machine || state.getMachine(record.Machine) == nil {
		return nil
	}
	var expected int32
	if retried := state.getRetriedRemediation(state.getMachine(record.Machine)); retried != nil {
		expected = retried.RetryCount + 1
	}
	if record.RetryCount != expected {
		return fmt.Errorf("the remediation of %s has retryCount %d, expected %d", record.Machine, record.RetryCount, expected)
	}
	return nil
}

// backdateRemediation restores the order of a remediation and the creation of its replacement, whose
// canonical creationTimestamp lies before the clock. It is exact only for a scenario with one
// remediation and no earlier creation.
func backdateRemediation(kcp *controlplanev1.KubeadmControlPlane) {
	if record := parseRemediation(kcp, controlplanev1.RemediationInProgressAnnotation); record != nil {
		record.Timestamp = reconcilers.StartTime.Add(-30 * time.Minute)
		value, err := json.Marshal(record)
		must(err)
		kcp.Annotations[controlplanev1.RemediationInProgressAnnotation] = string(value)
	}
}
