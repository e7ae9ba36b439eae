package capi

import (
	"maps"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	namespace      = "default"
	deploymentName = "workers"
	currentVersion = "v1.34.1"
	oldVersion     = "v1.34.0"
)

// Cluster is the key of the Cluster that all objects belong to.
var Cluster = client.ObjectKey{Namespace: namespace, Name: "cluster"}

// epoch is recent because the deletion priorities of Oldest and Newest saturate for old Machines.
var epoch = time.Now().Add(-24 * time.Hour).Truncate(time.Second)

// timestampForRank returns epoch plus rank seconds.
func timestampForRank(rank int) metav1.Time {
	return metav1.NewTime(epoch.Add(time.Duration(rank) * time.Second))
}

// newObjectMeta sets the fields that an API server defaults and the fake client does not.
func newObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(name), Generation: 1, CreationTimestamp: timestampForRank(0),
		Annotations: map[string]string{},
	}
}

func newControllerReferences(kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind(kind))}
}

// newNotPausedConditions returns Paused=False. Without it, the first reconcile only adds that
// condition.
func newNotPausedConditions() []metav1.Condition {
	return []metav1.Condition{{
		Type: clusterv1.PausedCondition, Status: metav1.ConditionFalse, Reason: clusterv1.NotPausedReason,
		LastTransitionTime: timestampForRank(0),
	}}
}

func newDeploymentLabels() map[string]string {
	return map[string]string{
		clusterv1.ClusterNameLabel:           Cluster.Name,
		clusterv1.MachineDeploymentNameLabel: deploymentName,
	}
}

func newMachineDeployment(replicas int32, revision int) *clusterv1.MachineDeployment {
	deployment := &clusterv1.MachineDeployment{ObjectMeta: newObjectMeta(deploymentName)}
	deployment.Finalizers = []string{clusterv1.MachineDeploymentFinalizer}
	deployment.Annotations[clusterv1.RevisionAnnotation] = strconv.Itoa(revision)
	deployment.Spec.ClusterName = Cluster.Name
	deployment.Spec.Replicas = &replicas
	deployment.Spec.Selector.MatchLabels = newDeploymentLabels()
	deployment.Spec.Template.Labels = newDeploymentLabels()
	deployment.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName:       Cluster.Name,
		Version:           currentVersion,
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
		InfrastructureRef: newProviderReference(infraTemplateKind, deploymentName),
	}
	deployment.Status.Conditions = newNotPausedConditions()
	return deployment
}

// newMachineSet returns a MachineSet with the template of deployment and an empty status.
func newMachineSet(deployment *clusterv1.MachineDeployment, name string, replicas int32, revision int) *clusterv1.MachineSet {
	machineSet := &clusterv1.MachineSet{ObjectMeta: newObjectMeta(name)}
	machineSet.Labels = newDeploymentLabels()
	machineSet.Labels[clusterv1.MachineDeploymentUniqueLabel] = name
	machineSet.Annotations[clusterv1.RevisionAnnotation] = strconv.Itoa(revision)
	machineSet.OwnerReferences = newControllerReferences("MachineDeployment", deployment)
	machineSet.Finalizers = []string{clusterv1.MachineSetFinalizer}
	machineSet.Spec.ClusterName = Cluster.Name
	machineSet.Spec.Replicas = &replicas
	machineSet.Spec.Selector.MatchLabels = maps.Clone(machineSet.Labels)
	machineSet.Spec.Template.Labels = maps.Clone(machineSet.Labels)
	deployment.Spec.Template.Spec.DeepCopyInto(&machineSet.Spec.Template.Spec)
	return machineSet
}

// must panics on err. Use it for errors that indicate a bug in this package or in the caller's
// setup.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
