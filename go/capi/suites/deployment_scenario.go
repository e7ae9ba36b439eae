package suites

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	initialVersion      = "v1.34.0"
	controlPlaneVersion = "v1.34.9"
	// brokenImage is a template whose Machines never become ready.
	brokenImage = "broken"
	// initialKey and addedKey are the template's own labels and annotations.
	initialKey = "example.com/initial"
	addedKey   = "example.com/added"
	// fullStatusAnnotation marks a MachineDeployment whose status is stored and checked.
	fullStatusAnnotation = "rollcheck/full-status"
)

// deploymentScenario describes one scenario of the MachineDeployment suite.
type deploymentScenario struct {
	name     string
	replicas int32
	// limits is maxSurge and maxUnavailable, such as "1/0" or "50%/25%". "" selects OnDelete.
	limits string
	// customize changes the initial MachineDeployment. It may be nil.
	customize func(*clusterv1.MachineDeployment)
	edits     []reconcilers.Edit
	faults    reconcilers.Faults
	// preemptions is negative for every interleaving.
	preemptions int
	inPlace     bool
	// fullStatus keeps the status fields that neither reconciler reads.
	fullStatus    bool
	processMemory bool
	violates      []string
}

func (scenario deploymentScenario) build(gates FeatureGates) reconcilers.Scenario {
	built := reconcilers.Scenario{
		Name: scenario.name, Replicas: scenario.replicas, Objects: scenario.listObjects, Edits: scenario.edits,
		Faults: scenario.faults, ProcessMemory: scenario.processMemory, Violates: scenario.violates,
		Environment: []reconcilers.Rule{finishControlPlaneUpgrade},
		Configure:   newGateSetter(gates, map[string]bool{"InPlaceUpdates": scenario.inPlace}),
	}
	if scenario.preemptions >= 0 {
		built.Preemptions = &scenario.preemptions
	}
	if scenario.limits == "" {
		built.Environment = append(built.Environment, deleteOutdatedMachine)
	}
	if !scenario.fullStatus {
		built.Webhooks = statusPruners
		built.Assumptions = []string{"of the statuses of MachineDeployments and MachineSets, only the counts and the Paused condition are stored"}
	}
	return built
}

// statusPruners drop the fields that only report on other objects. They lag behind those objects
// independently, which multiplies the states.
var statusPruners = []reconcilers.Webhook{
	reconcilers.NewMutator(func(deployment *clusterv1.MachineDeployment) {
		status := &deployment.Status
		status.Conditions, status.Deprecated, status.Versions, status.Phase = keepPausedCondition(status.Conditions), nil, nil, ""
	}),
	reconcilers.NewMutator(func(machineSet *clusterv1.MachineSet) {
		status := &machineSet.Status
		status.Conditions, status.Deprecated, status.Versions = keepPausedCondition(status.Conditions), nil, nil
	}),
}

func (scenario deploymentScenario) listObjects(replicas int32) []client.Object {
	cluster := &clusterv1.Cluster{Name: Cluster.Name}
	cluster.Spec.ControlPlaneRef = newProviderReference(controlPlaneKind, Cluster.Name)
	controlPlane := newProviderObject(controlPlaneKind, Cluster.Name, map[string]any{
		"spec": map[string]any{"version": controlPlaneVersion}, "status": map[string]any{"version": controlPlaneVersion},
	})
	deployment := scenario.newDeployment(replicas)
	objects := append(listProviderCRDs(), cluster, controlPlane, deployment)
	for _, name := range []string{"v1", "v2", "v3", brokenImage} {
		objects = append(objects, newOwnedTemplate(infraMachineKind, name))
	}
	if deployment.Spec.Template.Spec.Bootstrap.ConfigRef.IsDefined() {
		objects = append(objects, newOwnedTemplate(bootstrapConfigKind, "v1"), newOwnedTemplate(bootstrapConfigKind, "v2"))
	}
	return objects
}

// newOwnedTemplate returns a template that already has the ownerReference that a reconciler would
// add on first use, so that it stays constant.
func newOwnedTemplate(kind, name string) client.Object {
	template := newProviderTemplate(kind, name)
	template.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: Cluster.Name}})
	return template
}

func (scenario deploymentScenario) newDeployment(replicas int32) *clusterv1.MachineDeployment {
	deployment := &clusterv1.MachineDeployment{Name: "md", Annotations: map[string]string{}}
	deployment.Spec.ClusterName, deployment.Spec.Replicas = Cluster.Name, &replicas
	deployment.Spec.Template = clusterv1.MachineTemplateSpec{
		Labels: map[string]string{initialKey: "a"}, Annotations: map[string]string{initialKey: "a"},
		Spec: clusterv1.MachineSpec{
			ClusterName: Cluster.Name, Version: initialVersion,
			InfrastructureRef: newProviderReference(infraMachineKind+templateSuffix, "v1"),
			Bootstrap:         clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
			Deletion:          clusterv1.MachineDeletionSpec{NodeDeletionTimeoutSeconds: new(int32(10))},
		},
	}
	deployment.Spec.Rollout.Strategy = parseStrategy(scenario.limits)
	if scenario.fullStatus {
		deployment.Annotations[fullStatusAnnotation] = ""
	}
	if scenario.customize != nil {
		scenario.customize(deployment)
	}
	return deployment
}

func parseStrategy(limits string) clusterv1.MachineDeploymentRolloutStrategy {
	maxSurge, maxUnavailable, isRolling := strings.Cut(limits, "/")
	if !isRolling {
		return clusterv1.MachineDeploymentRolloutStrategy{Type: clusterv1.OnDeleteMachineDeploymentStrategyType}
	}
	strategy := clusterv1.MachineDeploymentRolloutStrategy{Type: clusterv1.RollingUpdateMachineDeploymentStrategyType}
	strategy.RollingUpdate.MaxSurge, strategy.RollingUpdate.MaxUnavailable = new(intstr.Parse(maxSurge)), new(intstr.Parse(maxUnavailable))
	return strategy
}

// deleteOutdatedMachine is the user's part of OnDelete: one Machine at a time, once its MachineSet
// no longer replaces it.
var deleteOutdatedMachine = reconcilers.NewUserRule("is deleted by the user", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	owner, machines := getOwnerSet(editor.View, machine), editor.List[*clusterv1.Machine]()
	isUnavailable := func(other *clusterv1.Machine) bool { return getMachinePhase(other) != reconcilers.Available }
	isOutdated := owner != nil && owner.Annotations[clusterv1.DisableMachineCreateAnnotation] == "true"
	if isOutdated && len(machines) >= getDeploymentBounds(editor.View).Replicas && !slices.ContainsFunc(machines, isUnavailable) {
		editor.Delete(machine)
	}
})

func isControlPlaneUpgrading(view *reconcilers.View) bool {
	version, _, _ := unstructured.NestedString(view.GetUnstructured(controlPlaneKind, Cluster.Namespace, Cluster.Name).Object, "status", "version")
	return version != controlPlaneVersion
}

func setControlPlaneStatus(editor *reconcilers.Editor, version string) {
	controlPlane := editor.GetUnstructured(controlPlaneKind, Cluster.Namespace, Cluster.Name)
	controlPlane.Object["status"] = map[string]any{"version": version}
	editor.Update(controlPlane)
}

var finishControlPlaneUpgrade = reconcilers.NewRule("finishes its control plane upgrade", func(editor *reconcilers.Editor, _ *clusterv1.Cluster) {
	setControlPlaneStatus(editor, controlPlaneVersion)
})

// editDeployment returns an edit that also updates the UpToDate condition of the Machines.
func editDeployment(name string, update func(*clusterv1.MachineDeployment)) reconcilers.Edit {
	edit := reconcilers.NewEdit(name, update)
	return reconcilers.Edit{Name: name, Apply: func(editor *reconcilers.Editor) {
		edit.Apply(editor)
		for _, machine := range editor.List[*clusterv1.Machine]() {
			setUpToDate(editor, machine)
			editor.Update(machine)
		}
	}}
}

func setImage(image string) reconcilers.Edit {
	return editDeployment("changes the infrastructure template to "+image, func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Template.Spec.InfrastructureRef.Name = image
	})
}

func setVersion(version string) reconcilers.Edit {
	return editDeployment("changes the version to "+version, func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Template.Spec.Version = version
	})
}

func scaleDeployment(delta int32) reconcilers.Edit {
	return editDeployment(fmt.Sprintf("changes replicas by %+d", delta), func(deployment *clusterv1.MachineDeployment) {
		*deployment.Spec.Replicas = max(*deployment.Spec.Replicas+delta, 0)
	})
}

func setPaused(isPaused bool) reconcilers.Edit {
	return editDeployment(fmt.Sprint("sets spec.paused to ", isPaused), func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Paused = &isPaused
	})
}

func setRolloutAfter(offset time.Duration) reconcilers.Edit {
	return editDeployment(fmt.Sprintf("sets rollout.after to %v from the start", offset), func(deployment *clusterv1.MachineDeployment) {
		deployment.Spec.Rollout.After = metav1.NewTime(reconcilers.StartTime.Add(offset))
	})
}

// combineEdits returns one edit that applies all of edits.
func combineEdits(edits ...reconcilers.Edit) reconcilers.Edit {
	var names []string
	for _, edit := range edits {
		names = append(names, edit.Name)
	}
	return reconcilers.Edit{Name: strings.Join(names, ", and "), Apply: func(editor *reconcilers.Editor) {
		for _, edit := range edits {
			edit.Apply(editor)
		}
	}}
}

// annotateMachineForDeletion annotates the Machine at index in order of age, oldest first.
func annotateMachineForDeletion(index int) reconcilers.Edit {
	return reconcilers.Edit{Name: "annotates a Machine with delete-machine", Apply: func(editor *reconcilers.Editor) {
		machines := editor.List[*clusterv1.Machine]()
		slices.SortStableFunc(machines, func(a, b *clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		machine := machines[min(index, len(machines)-1)]
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, clusterv1.DeleteMachineAnnotation, "yes")
		editor.Update(machine)
	}}
}
