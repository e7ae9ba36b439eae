package suites

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// kcpState is the actual state of a control plane. Its methods do not rely on the conditions that
// the reconciler sets.
type kcpState struct {
	view *reconcilers.View
	// kcp is nil after its deletion.
	kcp *controlplanev1.KubeadmControlPlane
	// machines are those of the control plane, oldest first.
	machines []*clusterv1.Machine
	etcd     etcdCluster
}

func readKCPState(view *reconcilers.View) kcpState {
	machines := selectKCPMachines(view.List[*clusterv1.Machine](), isControlPlaneMachine)
	slices.SortStableFunc(machines, func(a, b *clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return kcpState{view, view.First[*controlplanev1.KubeadmControlPlane](), machines, readEtcd(view)}
}

func selectKCPMachines(machines []*clusterv1.Machine, predicate func(*clusterv1.Machine) bool) []*clusterv1.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(machine *clusterv1.Machine) bool { return !predicate(machine) })
}

// findMachine returns the oldest Machine that satisfies predicate, or nil.
func (state kcpState) findMachine(predicate func(*clusterv1.Machine) bool) *clusterv1.Machine {
	if index := slices.IndexFunc(state.machines, predicate); index >= 0 {
		return state.machines[index]
	}
	return nil
}

// getMachine returns nil if there is no such Machine.
func (state kcpState) getMachine(name string) *clusterv1.Machine {
	return state.findMachine(func(machine *clusterv1.Machine) bool { return machine.Name == name })
}

// isActive is false from the deletion of the KubeadmControlPlane, which needs no precautions.
func (state kcpState) isActive() bool { return state.kcp != nil && !isDeleting(state.kcp) }

func (state kcpState) listInstances() (instances []reconcilers.Instance) {
	for _, machine := range state.machines {
		instances = append(instances, reconcilers.Instance{Name: machine.Name, Group: machine.Spec.Version, Phase: getMachinePhase(machine)})
	}
	return instances
}

// isMarked reports whether a MachineHealthCheck has requested the remediation of machine.
func isMarked(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

func (state kcpState) isPodReady(component string, machine *clusterv1.Machine) bool {
	pod := state.view.Get[*corev1.Pod](metav1.NamespaceSystem, component+"-"+machine.Name)
	return pod != nil && pod.Status.Conditions[0].Status == corev1.ConditionTrue
}

// hasUnreadyPod is false for a Machine without a Node.
func (state kcpState) hasUnreadyPod(machine *clusterv1.Machine) bool {
	return machine.Status.NodeRef.IsDefined() &&
		slices.ContainsFunc(staticPodComponents, func(component string) bool { return !state.isPodReady(component, machine) })
}

// isHealthy reports whether the static pods and the etcd member of machine work.
func (state kcpState) isHealthy(machine *clusterv1.Machine) bool {
	return machine.Status.NodeRef.IsDefined() && !state.hasUnreadyPod(machine) && state.etcd.matchMember(machine.Name, etcdMember.isHealthy)
}

// hasOtherAPIServer ignores deleting Machines. An API server works only while its local member does.
func (state kcpState) hasOtherAPIServer(machine *clusterv1.Machine) bool {
	return slices.ContainsFunc(state.machines, func(other *clusterv1.Machine) bool {
		return other.Name != machine.Name && !isDeleting(other) &&
			state.isPodReady(apiServerComponent, other) && state.etcd.matchMember(other.Name, etcdMember.isRunningVoter)
	})
}

func (state kcpState) getKubeadmConfig(machine *clusterv1.Machine) *bootstrapv1.KubeadmConfig {
	return state.view.Get[*bootstrapv1.KubeadmConfig](machine.Namespace, machine.Spec.Bootstrap.ConfigRef.Name)
}

// listExtraArgumentValues returns the values of the extraArgs of every component.
func listExtraArgumentValues(spec bootstrapv1.KubeadmConfigSpec) (values []string) {
	config := spec.ClusterConfiguration
	for _, argument := range slices.Concat(config.APIServer.ExtraArgs, config.ControllerManager.ExtraArgs, config.Scheduler.ExtraArgs, config.Etcd.Local.ExtraArgs) {
		values = append(values, *argument.Value)
	}
	return values
}

// matchesSpec compares the fields whose change needs a rollout.
func (state kcpState) matchesSpec(machine *clusterv1.Machine) bool {
	spec, config := state.kcp.Spec, state.getKubeadmConfig(machine)
	return machine.Spec.Version == spec.Version && getInfrastructureImage(state.view, machine) == spec.MachineTemplate.Spec.InfrastructureRef.Name &&
		config != nil && slices.Equal(listExtraArgumentValues(config.Spec), listExtraArgumentValues(spec.KubeadmConfigSpec))
}

func (state kcpState) isOutdated(machine *clusterv1.Machine) bool {
	rollout, now, expiry := state.kcp.Spec.Rollout, state.view.Now(), machine.Status.CertificatesExpiryDate
	isExpired := machine.CreationTimestamp.Before(&rollout.After) && rollout.After.Time.Before(now)
	isExpiring := !expiry.IsZero() && now.AddDate(0, 0, int(rollout.Before.CertificatesExpiryDays)).After(expiry.Time)
	return !state.matchesSpec(machine) || isExpired || isExpiring
}

func (state kcpState) isCurrent(machine *clusterv1.Machine) bool { return !state.isOutdated(machine) }

// countByDomain returns the number of machines in each failure domain.
func countByDomain(machines []*clusterv1.Machine) map[string]int {
	counts := map[string]int{}
	for _, machine := range machines {
		counts[machine.Spec.FailureDomain]++
	}
	return counts
}

// listDomains returns the failure domains that accept control plane Machines.
func (state kcpState) listDomains() (names []string) {
	for _, domain := range state.view.First[*clusterv1.Cluster]().Status.FailureDomains {
		if *domain.ControlPlane {
			names = append(names, domain.Name)
		}
	}
	return names
}

// remediationRecord is the value of the remediation-in-progress and remediation-for annotations.
type remediationRecord struct {
	Machine    string    `json:"machine"`
	Timestamp  time.Time `json:"timestamp"`
	RetryCount int32     `json:"retryCount"`
}

// parseRemediation returns nil if object does not have annotation.
func parseRemediation(object metav1.Object, annotation string) (record *remediationRecord) {
	if value, ok := object.GetAnnotations()[annotation]; ok {
		must(json.Unmarshal([]byte(value), &record))
	}
	return record
}

// getRemediationInProgress returns nil unless a remediated Machine has not been replaced yet.
func (state kcpState) getRemediationInProgress() *remediationRecord {
	return parseRemediation(state.kcp, controlplanev1.RemediationInProgressAnnotation)
}

// getRetriedRemediation returns the remediation that machine replaces, or nil if there is none
// within minHealthyPeriodSeconds. From v1.15, that period ends when machine is marked.
func (state kcpState) getRetriedRemediation(machine *clusterv1.Machine) *remediationRecord {
	seconds := controlplanev1.DefaultMinHealthyPeriodSeconds
	if configured := state.kcp.Spec.Remediation.MinHealthyPeriodSeconds; configured != nil {
		seconds = *configured
	}
	record := parseRemediation(machine, controlplanev1.RemediationForAnnotation)
	periodEnd := state.view.Now()
	if isMarked(machine) {
		mark := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
		periodEnd = selectByRelease(periodEnd, mark.LastTransitionTime.Time)
	}
	if record == nil || periodEnd.Sub(record.Timestamp) >= time.Duration(seconds)*time.Second {
		return nil
	}
	return record
}

// exceedsRetryLimits reports whether maxRetry or retryPeriodSeconds forbids remediating machine.
func (state kcpState) exceedsRetryLimits(machine *clusterv1.Machine) bool {
	record, limits := state.getRetriedRemediation(machine), state.kcp.Spec.Remediation
	if record == nil {
		return false
	}
	isEarly := limits.RetryPeriodSeconds != nil && state.view.Now().Sub(record.Timestamp) < time.Duration(*limits.RetryPeriodSeconds)*time.Second
	return isEarly || limits.MaxRetry != nil && record.RetryCount >= *limits.MaxRetry
}
