package suites

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	keepsQuorum       = "keeps-quorum"
	noMemberLeaks     = "no-member-leaks"
	remediationSafety = "remediation-safety"
	keepsInfraMachine = "keeps-provider-objects"
)

var kcpInvariants = []reconcilers.Invariant{
	newOperationInvariant(keepsQuorum, "no deletion of a Machine, and no removal of its hook, leaves etcd without a running majority", kcpState.checkQuorum),
	newOperationInvariant("keeps-api-server", "a Machine is deleted or terminated only while another one has a working API server", kcpState.checkAPIServer),
	newOperationInvariant(noMemberLeaks, "a voter is removed before its Machine terminates, and an orphaned member before a Machine is created", kcpState.checkMemberLeaks),
	newOperationInvariant("moves-leadership-first", "the Machine of the etcd leader is not deleted", kcpState.checkLeaderDeletion),
	newOperationInvariant("preflight-checks", "scaling and in-place updates start only while every other Machine is healthy and none is changing", kcpState.checkPreflight),
	newOperationInvariant(remediationSafety, "remediations run one at a time, keep a healthy majority and respect the retry limits", kcpState.checkRemediation),
	newOperationInvariant("remediation-order", "the marked Machine with the most severe failure is remediated first, then the oldest", kcpState.checkRemediationOrder),
	newOperationInvariant("deletion-order", "annotated Machines are chosen first, then unhealthy outdated ones, then outdated ones, by failure domain and age", kcpState.checkSelection),
	newOperationInvariant("spreads-over-domains", "a Machine is created in the failure domain with the fewest up-to-date Machines, then the fewest Machines", kcpState.checkPlacement),
	newOperationInvariant("creates-as-specified", "a Machine is created only if needed, from the current spec, with the hook, and joins unless it is the first", kcpState.checkCreation),
	newOperationInvariant("updates-kubeadm-config-first", "kubeadm-config has the spec's version and arguments before a Machine is created or updated in place", kcpState.checkKubeadmConfig),
	newKCPInvariant("keeps-machine-spec", "the version of a Machine changes only in an in-place update, and its hook stays until it is drained", kcpState.checkMachineSpec),
	newKCPInvariant("removes-members-last", "a member is removed only after its Machine's drain and other hooks, and not while it is the leader", kcpState.checkMemberRemoval),
	newKCPInvariant("chooses-best-leader", "leadership moves to a Machine that is not deleting, preferring a healthy and then an up-to-date one", kcpState.checkLeaderChoice),
	newKCPInvariant("counts-retries", "a remediation's retryCount is one more than that of a recent remediation that it repeats, or else 0", kcpState.checkRetryCount),
	newKCPInvariant("updates-kube-proxy-last", "kube-proxy is updated only after every Machine", kcpState.checkKubeProxyUpdate),
	newKCPInvariant("stays-paused", "no Machine changes while the KubeadmControlPlane is paused", kcpState.checkPaused),
	reconcilers.NewWriteInvariant(keepsInfraMachine, "an InfraMachine is not deleted while its Machine exists", checkProviderDeletion),
	reconcilers.NewInvariant("deletes-dependents-first", "the control plane's Machines outlive the workers, and the KubeadmControlPlane its Machines", checkKCPTeardown),
}

// newKCPInvariant returns a write invariant that applies until the KubeadmControlPlane is deleted.
func newKCPInvariant[T client.Object](name, description string, check func(state kcpState, before, after T) error) reconcilers.Invariant {
	return reconcilers.NewWriteInvariant(name, description, func(view *reconcilers.View, before, after T) error {
		if state := readKCPState(view); state.isActive() {
			return check(state, before, after)
		}
		return nil
	})
}

// machineOperation is the effect of a write to a Machine.
type machineOperation int

const (
	machineCreation machineOperation = iota
	machineDeletion
	// machineRelease is the removal of the pre-terminate hook.
	machineRelease
	machineInPlaceUpdate
)

// newOperationInvariant returns an invariant on the writes that are a machineOperation.
func newOperationInvariant(name, description string, check func(kcpState, machineOperation, *clusterv1.Machine) error) reconcilers.Invariant {
	return reconcilers.NewWriteInvariant(name, description, func(view *reconcilers.View, before, after *clusterv1.Machine) error {
		var operation machineOperation
		switch {
		case before == nil:
			operation = machineCreation
		case isNewlyDeleted(before, after):
			operation = machineDeletion
		case after != nil && hasCleanupHook(before) && !hasCleanupHook(after):
			operation = machineRelease
		case after != nil && !isUpdating(before) && isUpdating(after):
			operation = machineInPlaceUpdate
		default:
			return nil
		}
		if state := readKCPState(view); state.isActive() {
			return check(state, operation, cmp.Or(before, after))
		}
		return nil
	})
}

func hasCleanupHook(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, controlplanev1.PreTerminateHookCleanupAnnotation)
}

func (state kcpState) checkQuorum(operation machineOperation, machine *clusterv1.Machine) error {
	if operation == machineDeletion && !state.etcd.withoutMember(machine.Name).hasQuorum() ||
		operation == machineRelease && !state.etcd.survivesStop(machine.Name) {
		return fmt.Errorf("etcd has no running majority without %s; the members are %+v", machine.Name, state.etcd.Members)
	}
	return nil
}

func (state kcpState) checkAPIServer(operation machineOperation, machine *clusterv1.Machine) error {
	if (operation == machineDeletion || operation == machineRelease) && !state.hasOtherAPIServer(machine) {
		return fmt.Errorf("no Machine other than %s has a working API server", machine.Name)
	}
	return nil
}

func (state kcpState) checkMemberLeaks(operation machineOperation, machine *clusterv1.Machine) error {
	for _, member := range state.etcd.Members {
		if operation == machineRelease && member.Name == machine.Name && !member.IsLearner {
			return fmt.Errorf("the hook of %s is removed while it is an etcd voter", machine.Name)
		}
		if operation == machineCreation && state.getMachine(member.Name) == nil {
			return fmt.Errorf("%s is created while etcd member %s has no Machine", machine.Name, member.Name)
		}
	}
	return nil
}

func (state kcpState) checkLeaderDeletion(operation machineOperation, machine *clusterv1.Machine) error {
	if operation == machineDeletion && machine.Name == state.etcd.Leader {
		return fmt.Errorf("%s is deleted while it is the etcd leader", machine.Name)
	}
	return nil
}

func (state kcpState) checkPreflight(operation machineOperation, machine *clusterv1.Machine) error {
	if operation == machineRelease || operation == machineDeletion && isMarked(machine) {
		return nil
	}
	// The replacement of a remediated Machine need not wait for the other failures to be repaired.
	isReplacement := operation == machineCreation && state.getRemediationInProgress() != nil
	for _, other := range state.machines {
		switch {
		case operation == machineDeletion && other.Name == machine.Name:
		case isDeleting(other) || isUpdating(other):
			return fmt.Errorf("an operation on %s starts while %s is deleting or updating", machine.Name, other.Name)
		case !isReplacement && !state.isHealthy(other):
			return fmt.Errorf("an operation on %s starts while %s is not healthy", machine.Name, other.Name)
		}
	}
	if isReplacement && len(state.etcd.Members) > 1 {
		extended := etcdCluster{Members: append(slices.Clone(state.etcd.Members), etcdMember{IsStopped: true})}
		if !extended.hasMajority(etcdMember.isHealthy) {
			return fmt.Errorf("etcd has no healthy majority if the member of %s fails to start", machine.Name)
		}
	}
	return nil
}

func (state kcpState) checkCreation(operation machineOperation, machine *clusterv1.Machine) error {
	if operation != machineCreation {
		return nil
	}
	replicas := int(*state.kcp.Spec.Replicas)
	switch {
	case !state.matchesSpec(machine) || !hasCleanupHook(machine) || !metav1.IsControlledBy(machine, state.kcp):
		return fmt.Errorf("%s differs from the spec, or lacks the pre-terminate hook or the controller reference", machine.Name)
	case len(state.machines) >= replicas && state.findMachine(state.isOutdated) == nil:
		return fmt.Errorf("%s is created although %d up-to-date Machines exist", machine.Name, len(state.machines))
	case (state.getKubeadmConfig(machine).Spec.JoinConfiguration.ControlPlane == nil) != (len(state.machines) == 0):
		return fmt.Errorf("%s must have joinConfiguration.controlPlane exactly if other Machines exist", machine.Name)
	case machine.Annotations[controlplanev1.RemediationForAnnotation] != state.kcp.Annotations[controlplanev1.RemediationInProgressAnnotation]:
		return fmt.Errorf("the remediation-for annotation of %s differs from the remediation in progress", machine.Name)
	}
	return nil
}

func (state kcpState) checkKubeadmConfig(operation machineOperation, machine *clusterv1.Machine) error {
	configMap := state.view.Get[*corev1.ConfigMap](metav1.NamespaceSystem, kubeadmConfigName)
	if operation != machineCreation && operation != machineInPlaceUpdate || configMap == nil {
		return nil
	}
	for _, expected := range append(listExtraArgumentValues(state.kcp.Spec.KubeadmConfigSpec), "kubernetesVersion: "+state.kcp.Spec.Version) {
		if !strings.Contains(configMap.Data[kubeadmConfigField], expected+"\n") {
			return fmt.Errorf("%s is created or updated while kubeadm-config lacks %q", machine.Name, expected)
		}
	}
	return nil
}

func (state kcpState) checkMachineSpec(before, after *clusterv1.Machine) error {
	switch {
	case before == nil || after == nil:
	case before.Spec.Version != after.Spec.Version && !isUpdating(after):
		return fmt.Errorf("the version of %s changes to %s without an in-place update", after.Name, after.Spec.Version)
	case hasCleanupHook(before) && !hasCleanupHook(after) && !isDrained(before):
		return fmt.Errorf("the hook of %s is removed before it is drained", after.Name)
	}
	return nil
}

func (state kcpState) checkMemberRemoval(_, after *corev1.ConfigMap) error {
	if after == nil || after.Name != etcdKey.Name {
		return nil
	}
	remaining := decodeEtcd(after)
	for _, member := range state.etcd.Members {
		switch machine := state.getMachine(member.Name); {
		case remaining.findMember(member.Name) != nil:
		case member.Name == state.etcd.Leader:
			return fmt.Errorf("member %s is removed while it is the leader", member.Name)
		case machine != nil && (!isDrained(machine) || len(listPreTerminateHooks(machine)) > 1):
			return fmt.Errorf("member %s is removed before its Machine is drained and its other hooks are removed", member.Name)
		}
	}
	return nil
}

func (state kcpState) checkKubeProxyUpdate(_, _ *appsv1.DaemonSet) error {
	if machine := state.findMachine(func(machine *clusterv1.Machine) bool { return state.isOutdated(machine) || isUpdating(machine) }); machine != nil {
		return fmt.Errorf("kube-proxy is updated before %s", machine.Name)
	}
	return nil
}

func (state kcpState) checkPaused(before, after *clusterv1.Machine) error {
	if hasPausedAnnotation(state.kcp) {
		return fmt.Errorf("%s is written while the KubeadmControlPlane is paused", cmp.Or(before, after).Name)
	}
	return nil
}

func checkKCPTeardown(view *reconcilers.View) error {
	state := readKCPState(view)
	switch {
	case state.isActive() || len(state.machines) == 0:
	case state.kcp == nil:
		return errors.New("the KubeadmControlPlane is removed before its Machines")
	case len(view.List[*clusterv1.Machine]()) > len(state.machines) && slices.ContainsFunc(state.machines, func(machine *clusterv1.Machine) bool { return isDeleting(machine) }):
		return errors.New("a control plane Machine is deleted while a worker exists")
	}
	return nil
}
