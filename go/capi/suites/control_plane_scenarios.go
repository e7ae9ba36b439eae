package suites

import (
	"time"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	"rollcheck/reconcilers"
)

func listKCPScenarios(depth Depth) []kcpScenario {
	type (
		rules  = []reconcilers.Rule
		limits = controlplanev1.KubeadmControlPlaneRemediationSpec
	)
	upgrade, scaleUp, markOldest := setKCPVersion("v1.35.0"), setKCPReplicas(3), nodeFailure.newEdit(0)
	markedPowerFailure := powerFailure.withMark()
	if depth == Nightly {
		return []kcpScenario{
			{name: "upgrade-5", replicas: 5, domainCount: 3, edits: edits{upgrade}},
			{name: "upgrade-and-scale-up", replicas: 1, edits: edits{upgrade, scaleUp}},
			{name: "upgrade-and-scale-down", replicas: 3, edits: edits{upgrade, setKCPReplicas(1)}},
			{name: "upgrade-and-failure", replicas: 3, edits: edits{upgrade}, rules: rules{markedPowerFailure.newRule()}, faults: faults{Failures: 1}},
			{name: "retry-period-expiry", replicas: 1, edits: edits{combineEdits(setKCPImage(stalledImage), scaleUp)}, faults: faults{Timers: 1},
				remediation: limits{RetryPeriodSeconds: new(int32(600)), MinHealthyPeriodSeconds: new(int32(9000))}},
			{name: "deletion-during-upgrade", replicas: 1, edits: edits{upgrade, deleteKCP}},
			{name: "in-place-crashes", replicas: 3, withoutSurge: true, inPlace: true, edits: edits{upgrade}, faults: faults{Crashes: 1}},
			{name: "upgrade-crashes", replicas: 3, edits: edits{upgrade}, faults: faults{Crashes: 1}},
			{name: "scale-down-stale-caches", replicas: 3, edits: edits{setKCPReplicas(1)}, faults: faults{StaleCaches: 1}},
			{name: "scale-down-api-errors", replicas: 3, edits: edits{setKCPReplicas(1)}, faults: faults{APIErrors: 1}},
			{name: "remediation-preemption", replicas: 3, edits: edits{markOldest}, preemptions: 1},
			// If a host stops while another Machine drains, neither can leave etcd.
			{name: "no-surge-failure", replicas: 3, withoutSurge: true, edits: edits{expireCertificates}, rules: rules{markedPowerFailure.newRule()},
				faults: faults{Failures: 1}, violates: []string{converges}},
		}
	}
	return []kcpScenario{
		{name: "upgrade-1", replicas: 1, edits: edits{upgrade}},
		{name: "upgrade-3", replicas: 3, domainCount: 3, edits: edits{upgrade}},
		{name: "upgrade-without-surge", replicas: 3, withoutSurge: true, domainCount: 2, edits: edits{upgrade}},
		{name: "config-change", replicas: 1, edits: edits{changeKCPArguments}},
		{name: "rollback", replicas: 1, edits: edits{setKCPImage("v2"), setKCPImage("v1")}},
		{name: "rollout-after", replicas: 1, edits: edits{setKCPRolloutAfter(30 * time.Minute)}, faults: faults{Timers: 1}},
		{name: "certificate-expiry", replicas: 1, edits: edits{expireCertificates}},
		{name: "mutable-fields", replicas: 1, edits: edits{changeKCPMutableFields}},
		{name: "scale-up", replicas: 1, domainCount: 3, edits: edits{scaleUp}},
		{name: "scale-down", replicas: 3, domainCount: 2, edits: edits{setKCPReplicas(1)}},
		{name: "delete-annotation", replicas: 3, edits: edits{combineEdits(annotateMachineForDeletion(2), setKCPReplicas(1))}},
		{name: "unhealthy-first", replicas: 3, edits: edits{combineEdits(newPodFailure("kube-scheduler").newEdit(1), upgrade)}, withoutSurge: true},
		{name: "user-deletes-leader", replicas: 3, edits: edits{combineEdits(addForeignHook, deleteKCPMachine(0))}, rules: rules{removeForeignHook}},
		{name: "pause", replicas: 1, edits: edits{upgrade, pauseKCP, resumeKCP}},
		{name: "deletion", replicas: 1, edits: edits{combineEdits(createWorkerMachine, deleteKCP)}, rules: rules{deleteWorkerMachine}},

		{name: "in-place", replicas: 3, withoutSurge: true, inPlace: true, edits: edits{upgrade}},
		{name: "in-place-with-surge", replicas: 3, inPlace: true, edits: edits{setKCPVersion(harmlessVersion)}},
		{name: "in-place-impossible", replicas: 3, withoutSurge: true, inPlace: true, edits: edits{combineEdits(upgrade, setKCPImage("v2"))}},

		{name: "remediation", replicas: 3, rules: rules{markedPowerFailure.newRule()}, faults: faults{Failures: 1}},
		{name: "remediation-of-two", replicas: 3, edits: edits{combineEdits(markOldest, apiServerFailure.withMark().newEdit(2))}},
		{name: "remediation-with-alarm", replicas: 3, edits: edits{combineEdits(markOldest, alarmFailure.newEdit(1))}, rules: rules{disarmAlarm}},
		{name: "remediation-during-upgrade", replicas: 1, edits: edits{combineEdits(upgrade, markOldest)}},
		{name: "max-retry", replicas: 1, edits: edits{combineEdits(setKCPImage(brokenImage), scaleUp)}, remediation: limits{MaxRetry: new(int32(1))}},
		{name: "retry-period", replicas: 1, edits: edits{combineEdits(setKCPImage(stalledImage), scaleUp)}, remediation: limits{RetryPeriodSeconds: new(int32(600))}},
		{name: "min-healthy-period", replicas: 1, edits: edits{combineEdits(setKCPImage(stalledImage), scaleUp)}, faults: faults{Timers: 1},
			remediation: limits{MaxRetry: new(int32(0)), MinHealthyPeriodSeconds: new(int32(1800))}},
		{name: "remediation-during-rollout", replicas: 3, edits: edits{expireCertificates, markedPowerFailure.newEdit(1)}},

		// After a creation that takes effect but times out, the cleanup deletes the Machine's InfraMachine.
		{name: "api-errors", replicas: 1, edits: edits{upgrade}, faults: faults{APIErrors: 1}, violates: []string{keepsInfraMachine}},
		{name: "crashes", replicas: 1, edits: edits{upgrade}, faults: faults{Crashes: 1}},
		{name: "stale-caches", replicas: 1, edits: edits{combineEdits(exhaustCapacity, scaleUp)}, faults: faults{StaleCaches: 1}},
		{name: "preemption", replicas: 1, edits: edits{upgrade}, preemptions: 1},
		{name: "remediation-crashes", replicas: 3, edits: edits{markOldest}, faults: faults{Crashes: 1}, backdatesRemediation: true},

		// The quorum check counts a stopped member as healthy, and etcd then rejects the removal.
		{name: "dead-member", replicas: 3, edits: edits{combineEdits(markOldest, powerFailure.newEdit(1))}, rules: rules{markFailedMachine},
			violates: []string{converges, keepsQuorum, remediationSafety}},
		// The hook finds a member by its Node, so it does not remove a voter that has none yet.
		{name: "rollback-while-joining", replicas: 1, edits: edits{setKCPImage(lateNodeImage), setKCPImage("v1")},
			violates: selectByRelease([]string{converges, keepsQuorum, noMemberLeaks}, nil)},
		// The running member of each deleting Machine counts as unhealthy, and blocks the other's hook.
		{name: "user-deletes-two", replicas: 3, edits: edits{combineEdits(deleteKCPMachine(0), deleteKCPMachine(1))}, violates: []string{converges}},
		// Only a creation clears the remediation-in-progress annotation, and a surplus Machine needs none.
		{name: "surplus-remediation", replicas: 5, edits: edits{combineEdits(setKCPReplicas(3), markOldest), nodeFailure.newEdit(4)},
			violates: selectByRelease([]string{converges}, nil)},
		// v1.15 clears that annotation once spec.replicas Machines exist, which loses a surge Machine's retry count.
		{name: "max-retry-with-surge", replicas: 1, edits: edits{upgrade}, rules: rules{failStartup}, faults: faults{Failures: 2},
			remediation: limits{MaxRetry: new(int32(0))}, violates: selectByRelease(nil, []string{remediationSafety})},
	}
}
