package suites

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

type (
	edits    = []reconcilers.Edit
	faults   = reconcilers.Faults
	violates = []string
)

const (
	surgeBound        = reconcilers.SurgeBound
	availabilityFloor = reconcilers.AvailabilityFloor
	converges         = reconcilers.Converges
)

var (
	startControlPlaneUpgrade = reconcilers.Edit{Name: "starts a control plane upgrade", Apply: func(editor *reconcilers.Editor) {
		setControlPlaneStatus(editor, initialVersion)
	}}
	deleteDeployment = reconcilers.Edit{Name: "deletes the MachineDeployment", Apply: func(editor *reconcilers.Editor) {
		editor.Delete(editor.First[*clusterv1.MachineDeployment]())
	}}
	annotatePaused = editDeployment("adds the paused annotation", func(deployment *clusterv1.MachineDeployment) {
		deployment.Annotations[clusterv1.PausedAnnotation] = ""
	})
	removePausedAnnotation = editDeployment("removes the paused annotation", func(deployment *clusterv1.MachineDeployment) {
		delete(deployment.Annotations, clusterv1.PausedAnnotation)
	})
	setFailureDomain = editDeployment("changes the failure domain", func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Template.Spec.FailureDomain = "zone-b"
	})
	setBootstrapTemplate = editDeployment("changes the bootstrap template", func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Template.Spec.Bootstrap.ConfigRef.Name = "v2"
	})
	changeMutableFields = editDeployment("changes the fields that propagate without a rollout", func(deployment *clusterv1.MachineDeployment) {
		template := &deployment.Spec.Template
		delete(template.Labels, initialKey)
		template.Labels[addedKey], template.Annotations = "b", map[string]string{addedKey: "b"}
		template.Spec.MinReadySeconds = new(int32(5))
		template.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: "Custom"}}
		template.Spec.Deletion = clusterv1.MachineDeletionSpec{
			NodeDrainTimeoutSeconds: new(int32(11)), NodeVolumeDetachTimeoutSeconds: new(int32(12)), NodeDeletionTimeoutSeconds: new(int32(13)),
		}
		deployment.Spec.Deletion.Order = clusterv1.NewestMachineSetDeletionOrder
	})
)

func setStrategy(limits string) reconcilers.Edit {
	return editDeployment("changes the strategy", func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Rollout.Strategy = parseStrategy(limits)
	})
}

func useMinReadySeconds(deployment *clusterv1.MachineDeployment) {
	deployment.Spec.Template.Spec.MinReadySeconds = new(int32(30))
}

func useBootstrapTemplate(deployment *clusterv1.MachineDeployment) {
	deployment.Spec.Template.Spec.Bootstrap = clusterv1.Bootstrap{ConfigRef: newProviderReference(bootstrapConfigKind+templateSuffix, "v1")}
}

func useDeletionOrder(order clusterv1.MachineSetDeletionOrder) func(*clusterv1.MachineDeployment) {
	return func(deployment *clusterv1.MachineDeployment) { deployment.Spec.Deletion.Order = order }
}

func useMaxInFlight(limit string) func(*clusterv1.MachineDeployment) {
	return func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Remediation.MaxInFlight = new(intstr.Parse(limit))
	}
}

func listDeploymentScenarios(depth Depth) []deploymentScenario {
	roll, scaleUp, scaleDown := setImage("v2"), scaleDeployment(+1), scaleDeployment(-1)
	annotateAndScale := combineEdits(annotateMachineForDeletion(1), scaleDown)
	oldest, newest := useDeletionOrder(clusterv1.OldestMachineSetDeletionOrder), useDeletionOrder(clusterv1.NewestMachineSetDeletionOrder)
	// docs/bugs.md explains each expected violation.
	apiErrorViolations := violates{surgeBound, "creates-as-specified", "keeps-provider-objects"}
	if depth == Nightly {
		return []deploymentScenario{
			{name: "rolling", replicas: 4, limits: "1/1", edits: edits{roll}},
			{name: "rolling-full-status", replicas: 2, limits: "1/0", edits: edits{roll, scaleUp}, fullStatus: true},
			{name: "rolling-and-failure", replicas: 2, limits: "1/0", edits: edits{roll}, faults: faults{Failures: 1}, violates: violates{surgeBound}},
			{name: "template-edit", replicas: 1, limits: "1/0", edits: edits{roll, setImage("v3")}, violates: violates{surgeBound}},
			{name: "on-delete-scale-down", replicas: 3, edits: edits{roll, scaleDown}},
			{name: "in-place-and-failure", replicas: 2, limits: "0/1", edits: edits{setVersion("v1.34.1")}, faults: faults{Failures: 1}, inPlace: true},
			{name: "in-place-crashes", replicas: 2, limits: "0/1", edits: edits{setVersion("v1.34.1")}, faults: faults{Crashes: 1}, inPlace: true},
			{name: "api-errors", replicas: 1, limits: "1/0", edits: edits{roll}, faults: faults{APIErrors: 1}, violates: apiErrorViolations},
			{name: "stale-caches", replicas: 1, limits: "1/0", edits: edits{roll}, faults: faults{StaleCaches: 1}},
			{name: "process-memory", replicas: 1, limits: "1/0", edits: edits{roll}, faults: faults{Restarts: 1}, processMemory: true},
			{name: "every-interleaving", replicas: 1, limits: "1/0", edits: edits{roll}, preemptions: -1},
		}
	}
	return []deploymentScenario{
		{name: "rolling", replicas: 2, limits: "1/0", edits: edits{roll}},
		{name: "rolling-without-surge", replicas: 2, limits: "0/1", edits: edits{setVersion("v1.34.1")}},
		{name: "rolling-percentages", replicas: 3, limits: "20%/40%", edits: edits{setFailureDomain}},
		{name: "rolling-full-surge", replicas: 2, limits: "2/0", edits: edits{roll}},
		{name: "rolling-full-status", replicas: 1, limits: "1/0", edits: edits{setBootstrapTemplate}, customize: useBootstrapTemplate, fullStatus: true},
		{name: "rolling-and-failure", replicas: 1, limits: "1/0", edits: edits{roll}, faults: faults{Failures: 1}},
		{name: "rolling-and-scale-up", replicas: 1, limits: "1/0", edits: edits{roll, scaleUp}},
		{name: "rolling-and-scale-down", replicas: 2, limits: "1/0", edits: edits{roll, scaleDown}},
		{name: "broken-template", replicas: 3, limits: "1/1", edits: edits{setImage(brokenImage)}},
		{name: "template-edit", replicas: 1, limits: "0/1", edits: edits{roll, setImage("v3")}, violates: violates{surgeBound}},
		{name: "rollback", replicas: 1, limits: "1/0", edits: edits{roll, setImage("v1")}},
		{name: "rollback-with-surge", replicas: 1, limits: "2/0", edits: edits{roll, setImage("v1")}, violates: violates{availabilityFloor}},
		{name: "min-ready-seconds", replicas: 2, limits: "1/0", edits: edits{roll}, customize: useMinReadySeconds},

		{name: "pause", replicas: 2, limits: "1/0", edits: edits{roll, setPaused(true)}, violates: violates{surgeBound}},
		{name: "pause-min-ready-seconds", replicas: 1, limits: "1/0", edits: edits{roll, setPaused(true), setPaused(false)}, customize: useMinReadySeconds},
		{name: "pause-and-scale", replicas: 1, limits: "1/0", edits: edits{combineEdits(setPaused(true), roll, scaleUp), scaleDown}},
		{name: "pause-annotation", replicas: 1, limits: "1/0", edits: edits{roll, annotatePaused, removePausedAnnotation}},

		{name: "on-delete", replicas: 2, edits: edits{roll}},
		{name: "on-delete-scale-up", replicas: 1, edits: edits{roll, scaleUp}},
		{name: "on-delete-scale-down", replicas: 2, edits: edits{combineEdits(roll, scaleDown)}},
		{name: "on-delete-rollback", replicas: 1, edits: edits{roll, setImage("v1")}, violates: violates{surgeBound}},
		{name: "on-delete-to-rolling", replicas: 1, edits: edits{roll, setStrategy("1/0")}},

		{name: "in-place", replicas: 3, limits: "0/1", edits: edits{setVersion("v1.34.1")}, inPlace: true},
		{name: "in-place-with-surge", replicas: 2, limits: "1/0", edits: edits{setVersion("v1.34.1")}, inPlace: true},
		{name: "in-place-harmless", replicas: 3, limits: "1/0", edits: edits{setVersion(harmlessVersion)}, inPlace: true},
		{name: "in-place-impossible", replicas: 1, limits: "0/1", edits: edits{combineEdits(setVersion("v1.34.1"), roll)}, inPlace: true},

		{name: "rollout-after-past", replicas: 1, limits: "1/0", edits: edits{setRolloutAfter(-time.Hour)}},
		{name: "rollout-after-future", replicas: 1, limits: "1/0", edits: edits{setRolloutAfter(30 * time.Minute)}, faults: faults{Timers: 1}, violates: violates{converges}},
		{name: "mutable-fields", replicas: 2, limits: "1/0", edits: edits{changeMutableFields}, customize: useBootstrapTemplate},
		{name: "remediation", replicas: 3, limits: "1/0", customize: useMaxInFlight("1"), faults: faults{Failures: 2}},
		{name: "preflight-checks", replicas: 1, limits: "1/0", edits: edits{combineEdits(startControlPlaneUpgrade, scaleUp)}, faults: faults{Failures: 1}},
		{name: "delete-random", replicas: 3, limits: "1/0", edits: edits{annotateAndScale}, faults: faults{Failures: 1}},
		{name: "delete-oldest", replicas: 4, limits: "1/0", edits: edits{annotateAndScale, scaleDown}, customize: oldest},
		{name: "delete-newest", replicas: 4, limits: "1/0", edits: edits{annotateAndScale, scaleDown}, customize: newest},
		{name: "scale-up-and-down", replicas: 1, limits: "1/0", edits: edits{scaleUp, scaleDown}, customize: oldest},
		{name: "scale-from-zero", replicas: 0, limits: "25%/25%", edits: edits{roll, scaleUp}},
		{name: "deletion", replicas: 1, limits: "1/0", edits: edits{roll, deleteDeployment}},

		{name: "api-errors", replicas: 1, limits: "0/1", edits: edits{roll}, faults: faults{APIErrors: 1}, violates: apiErrorViolations},
		{name: "crashes", replicas: 1, limits: "1/0", edits: edits{roll}, faults: faults{Crashes: 1, Conflicts: 1}},
		{name: "stale-caches", replicas: 1, limits: "0/1", edits: edits{scaleUp}, faults: faults{StaleCaches: 1}},
		{name: "preemption", replicas: 1, limits: "1/0", edits: edits{roll}, preemptions: 1},
	}
}
