package suites

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

// MachineDeploymentConfig has the code under test in the MachineDeployment suite.
type MachineDeploymentConfig struct {
	Gates                         FeatureGates
	MachineDeployment, MachineSet func(Manager) Reconciler
	// Webhooks are those of MachineDeployments, MachineSets and Machines.
	Webhooks []Webhook
}

// NewSuite returns the suite for the MachineDeployment and MachineSet reconcilers.
func (config MachineDeploymentConfig) NewSuite(depth Depth) reconcilers.Suite {
	return config.newSuite(listDeploymentScenarios(depth)...)
}

// NewRollingSuite returns a suite with one rolling update, like a model of the system
// machine-deployment. editKind is a value of that system's editKinds, or "" for no further edit.
func (config MachineDeploymentConfig) NewRollingSuite(replicas int32, maxSurge, maxUnavailable int, editKind string) reconcilers.Suite {
	laterEdits := map[string]edits{"template": {setImage("v3")}, "rollback": {setImage("v1")}, "pause": {setPaused(true)}}
	return config.newSuite(deploymentScenario{
		name: "rolling", replicas: replicas, limits: fmt.Sprint(maxSurge, "/", maxUnavailable),
		edits: append(edits{setImage("v2")}, laterEdits[editKind]...),
	})
}

func (config MachineDeploymentConfig) newSuite(scenarios ...deploymentScenario) reconcilers.Suite {
	suite := reconcilers.Suite{
		Name:   "machine-deployment",
		Scheme: newScheme(),
		Controllers: map[string]reconcilers.SetupFunc{
			"MachineDeployment": newSetupFunc(config.MachineDeployment),
			"MachineSet":        newSetupFunc(config.MachineSet),
		},
		Webhooks:      append(convertWebhooks(config.Webhooks), reconcilers.NewMutator(clearDeletingAvailability)),
		Environment:   workerRules,
		Instances:     listWorkers,
		Bounds:        getDeploymentBounds,
		Converged:     checkDeploymentConverged,
		Invariants:    deploymentInvariants,
		ConstantKinds: []string{"Cluster", crdKind, "Node", infraMachineKind + templateSuffix, bootstrapConfigKind + templateSuffix},
		Assumptions:   []string{"the Machine controller and MachineHealthChecks are simulated, and update conditions without delay"},
	}
	for _, scenario := range scenarios {
		suite.Scenarios = append(suite.Scenarios, scenario.build(config.Gates))
	}
	return suite
}

// workerRules simulate the Machine controller and the providers.
var workerRules = []reconcilers.Rule{
	reconcilers.NewRule("becomes ready", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if machine.Status.NodeRef.IsDefined() || isDeleting(machine) {
			return
		}
		if image := getInfrastructureImage(editor.View, machine); image == brokenImage || image == "" {
			return
		}
		adoptProviderObjects(editor, machine)
		machine.Status.NodeRef.Name = machine.Name
		setConditions(editor, machine, true, clusterv1.MachineReadyCondition, clusterv1.MachineNodeHealthyCondition)
		setConditions(editor, machine, getOrZero(machine.Spec.MinReadySeconds) == 0, clusterv1.MachineAvailableCondition)
		setUpToDate(editor, machine)
	}),
	reconcilers.NewRule("has no InfraMachine, and is marked for remediation", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if !isDeleting(machine) && !isFailed(machine) && getInfrastructureImage(editor.View, machine) == "" {
			failMachine(editor, machine)
		}
	}),
	reconcilers.NewRule("has been ready for minReadySeconds", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if hasCondition(machine, clusterv1.MachineReadyCondition) && !hasCondition(machine, clusterv1.MachineAvailableCondition) {
			setConditions(editor, machine, true, clusterv1.MachineAvailableCondition)
		}
	}),
	reconcilers.NewRule("finishes its in-place update", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if finishUpdate(editor, machine) {
			setUpToDate(editor, machine)
		}
	}),
	reconcilers.NewRule("is removed", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if isDeleting(machine) {
			removeMachine(editor, machine)
		}
	}),
	reconcilers.NewFailure("fails, and is marked for remediation", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if getMachinePhase(machine) == reconcilers.Available {
			failMachine(editor, machine)
		}
	}),
}

// clearDeletingAvailability makes a Machine unavailable in the write that deletes it.
func clearDeletingAvailability(machine *clusterv1.Machine) {
	if !isDeleting(machine) {
		return
	}
	for index, condition := range machine.Status.Conditions {
		if condition.Type == clusterv1.MachineReadyCondition || condition.Type == clusterv1.MachineAvailableCondition {
			machine.Status.Conditions[index].Status = metav1.ConditionFalse
		}
	}
}

func setUpToDate(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	if deployment := editor.First[*clusterv1.MachineDeployment](); deployment != nil && machine.Status.NodeRef.IsDefined() {
		setConditions(editor, machine, matchesTemplate(editor.View, machine, deployment) && !isUpdating(machine), clusterv1.MachineUpToDateCondition)
	}
}

// matchesTemplate compares the fields whose change needs a rollout.
func matchesTemplate(view *reconcilers.View, machine *clusterv1.Machine, deployment *clusterv1.MachineDeployment) bool {
	template := deployment.Spec.Template.Spec
	return machine.Spec.Version == template.Version && machine.Spec.FailureDomain == template.FailureDomain &&
		getInfrastructureImage(view, machine) == template.InfrastructureRef.Name && getProviderImage(view, machine.Spec.Bootstrap.ConfigRef) == template.Bootstrap.ConfigRef.Name
}

func listWorkers(view *reconcilers.View) (instances []reconcilers.Instance) {
	for _, machine := range view.List[*clusterv1.Machine]() {
		instances = append(instances, reconcilers.Instance{
			Name: machine.Name, Group: machine.Labels[clusterv1.MachineSetNameLabel], Phase: getMachinePhase(machine),
		})
	}
	return instances
}

// getDeploymentBounds resolves the limits as the API documentation defines them.
func getDeploymentBounds(view *reconcilers.View) reconcilers.Bounds {
	deployment := view.First[*clusterv1.MachineDeployment]()
	if deployment == nil || isDeleting(deployment) {
		return reconcilers.Bounds{}
	}
	bounds, limits := reconcilers.Bounds{Replicas: int(*deployment.Spec.Replicas)}, deployment.Spec.Rollout.Strategy.RollingUpdate
	if deployment.Spec.Rollout.Strategy.Type == clusterv1.RollingUpdateMachineDeploymentStrategyType {
		bounds.MaxSurge = resolveLimit(limits.MaxSurge, bounds.Replicas, true)
		bounds.MaxUnavailable = resolveLimit(limits.MaxUnavailable, bounds.Replicas, false)
		if bounds.MaxSurge == 0 && bounds.MaxUnavailable == 0 {
			bounds.MaxUnavailable = 1
		}
	}
	return bounds
}

func resolveLimit(limit *intstr.IntOrString, replicas int, roundUp bool) int {
	count, err := intstr.GetScaledValueFromIntOrPercent(limit, replicas, roundUp)
	must(err)
	return count
}

func getOrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
