package suites

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// listScaleDownCandidates returns the Machines with the highest priority for a scale-down or an
// in-place update, oldest first.
func (state kcpState) listScaleDownCandidates() []*clusterv1.Machine {
	isAnnotated := func(machine *clusterv1.Machine) bool {
		return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.DeleteMachineAnnotation)
	}
	isUnhealthy := func(machine *clusterv1.Machine) bool {
		return state.hasUnreadyPod(machine) || state.etcd.matchMember(machine.Name, func(member etcdMember) bool { return member.HasAlarm })
	}
	outdated := selectKCPMachines(state.machines, state.isOutdated)
	for _, candidates := range [][]*clusterv1.Machine{
		selectKCPMachines(outdated, isAnnotated), selectKCPMachines(state.machines, isAnnotated), selectKCPMachines(outdated, isUnhealthy), outdated,
	} {
		if len(candidates) > 0 {
			return candidates
		}
	}
	return state.machines
}

// checkScaleDown returns nil if machine is a correct choice for a scale-down or an in-place update.
func (state kcpState) checkScaleDown(machine *clusterv1.Machine) error {
	candidates := state.listScaleDownCandidates()
	index := slices.IndexFunc(candidates, func(other *clusterv1.Machine) bool { return other.Name == machine.Name })
	if index < 0 {
		return fmt.Errorf("%s is chosen although %s has a higher priority", machine.Name, candidates[0].Name)
	}
	candidateCounts, totalCounts := countByDomain(candidates), countByDomain(state.machines)
	getLoad := func(domain string) []int { return []int{candidateCounts[domain], totalCounts[domain]} }
	for otherIndex, other := range candidates {
		if other.Spec.FailureDomain == machine.Spec.FailureDomain && otherIndex < index {
			return fmt.Errorf("%s is chosen although %s is older", machine.Name, other.Name)
		}
		if slices.Compare(getLoad(other.Spec.FailureDomain), getLoad(machine.Spec.FailureDomain)) > 0 {
			return fmt.Errorf("%s is chosen although the failure domain of %s has more Machines", machine.Name, other.Name)
		}
	}
	return nil
}

func (state kcpState) checkSelection(operation machineOperation, machine *clusterv1.Machine) error {
	if operation == machineInPlaceUpdate || operation == machineDeletion && !isMarked(machine) {
		if len(state.machines) <= int(*state.kcp.Spec.Replicas) && state.findMachine(state.isOutdated) == nil {
			return fmt.Errorf("%s is chosen although no Machine is outdated or surplus", machine.Name)
		}
		return state.checkScaleDown(machine)
	}
	return nil
}

func (state kcpState) checkPlacement(operation machineOperation, machine *clusterv1.Machine) error {
	if operation != machineCreation {
		return nil
	}
	chosen, domains := machine.Spec.FailureDomain, state.listDomains()
	if len(domains) > 0 && !slices.Contains(domains, chosen) {
		return fmt.Errorf("%s is created in failure domain %q, expected one of %v", machine.Name, chosen, domains)
	}
	currentCounts, totalCounts := countByDomain(selectKCPMachines(state.machines, state.isCurrent)), countByDomain(state.machines)
	getLoad := func(domain string) []int { return []int{currentCounts[domain], totalCounts[domain]} }
	for _, domain := range domains {
		if slices.Compare(getLoad(domain), getLoad(chosen)) < 0 {
			return fmt.Errorf("%s is created in failure domain %s although %s has fewer Machines", machine.Name, chosen, domain)
		}
	}
	return nil
}

// encodeRank returns a value for slices.Compare in which false is less than true.
func encodeRank(criteria ...bool) []int {
	rank := make([]int, len(criteria))
	for index, criterion := range criteria {
		if criterion {
			rank[index] = 1
		}
	}
	return rank
}

func (state kcpState) checkLeaderChoice(_, after *corev1.ConfigMap) error {
	if after == nil || after.Name != etcdKey.Name || after.Data["leader"] == state.etcd.Leader {
		return nil
	}
	leader := state.getMachine(after.Data["leader"])
	if leader == nil || isDeleting(leader) {
		return fmt.Errorf("leadership moves to %s, whose Machine is deleted", after.Data["leader"])
	}
	getRank := func(machine *clusterv1.Machine) []int {
		return encodeRank(!state.etcd.findMember(machine.Name).HasAlarm, hasCondition(machine, clusterv1.MachineHealthCheckSucceededCondition), state.isCurrent(machine) && !isUpdating(machine))
	}
	for _, other := range state.machines {
		isEligible := other.Name != state.etcd.Leader && !isDeleting(other) && state.isHealthy(other)
		if isEligible && slices.Compare(getRank(other), getRank(leader)) > 0 {
			return fmt.Errorf("leadership moves to %s although %s is healthier or more up to date", leader.Name, other.Name)
		}
	}
	return nil
}
