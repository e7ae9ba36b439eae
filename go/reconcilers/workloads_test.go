package reconcilers

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newWorkloadSuite checks that rule takes two pods to image v2 within bounds.
func newWorkloadSuite(rule Rule, bounds Bounds, edit Edit, objects ...client.Object) Suite {
	suite := newRolloutSuite("", Scenario{Edits: []Edit{edit}, Faults: Faults{Failures: 1}})
	suite.Environment = append(slices.Clone(Pods), rule)
	suite.Scenarios[0].Objects = func(int32) []client.Object { return objects }
	suite.Bounds = func(*View) Bounds { return bounds }
	suite.Converged = func(view *View) error {
		template := newTemplate()
		if view.First[*corev1.ConfigMap]() != nil {
			template.Spec.Containers[0].Image = "v2"
		}
		return CheckPods(view, bounds.Replicas, template)
	}
	suite.Scenarios[0].Edits[0].Apply = func(editor *Editor) {
		edit.Apply(editor)
		editor.Create(&corev1.ConfigMap{Name: "edited"})
	}
	return suite
}

func TestStatefulSetRollsOnePodAtATime(t *testing.T) {
	edit := NewEdit("sets the image", func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = "v2" })
	set := &appsv1.StatefulSet{Name: "app", Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), Template: newTemplate()}}
	t.Run("holds", func(t *testing.T) {
		newWorkloadSuite(StatefulSets, Bounds{Replicas: 2, MaxUnavailable: 1}, edit, set).Check(t)
	})
	t.Run("tighter-bound", func(t *testing.T) {
		suite := newWorkloadSuite(StatefulSets, Bounds{Replicas: 2}, edit, set)
		suite.Scenarios[0].Violates = []string{AvailabilityFloor}
		suite.Check(t)
	})
}

func TestDaemonSetRollsOneNodeAtATime(t *testing.T) {
	edit := NewEdit("sets the image", func(set *appsv1.DaemonSet) { set.Spec.Template.Spec.Containers[0].Image = "v2" })
	set := &appsv1.DaemonSet{Name: "app", Spec: appsv1.DaemonSetSpec{Template: newTemplate()}}
	newWorkloadSuite(DaemonSets, Bounds{Replicas: 2, MaxUnavailable: 1}, edit, set, &corev1.Node{Name: "a"}, &corev1.Node{Name: "b"}).Check(t)
}

func TestGarbageCollectorDeletesPodsOfReplacedReplicaSet(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		old := &appsv1.ReplicaSet{Name: "old", Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Template: newTemplate()}}
		edit := Edit{"replaces the ReplicaSet", func(editor *Editor) {
			replacement := old.DeepCopy()
			replacement.Name, replacement.Spec.Template.Spec.Containers[0].Image = "new", "v2"
			editor.Create(replacement)
			editor.Delete(old, client.PropagationPolicy(policy))
		}}
		suite := newWorkloadSuite(ReplicaSets, Bounds{Replicas: 2, MaxSurge: 2, MaxUnavailable: 2}, edit, old)
		if suite.Scenarios[0].Faults.Failures = 0; policy == metav1.DeletePropagationOrphan {
			suite.Scenarios[0].Violates = []string{Converges}
		}
		t.Run(string(policy), func(t *testing.T) { suite.Check(t) })
	}
}
