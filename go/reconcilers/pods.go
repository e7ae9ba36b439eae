package reconcilers

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BrokenImage is a container image whose pods never become ready.
const BrokenImage = "broken"

// Pods simulates the scheduler and the kubelet. A pod becomes ready unless it has [BrokenImage] or a
// scheduling gate. Its failure restarts its containers, after which it becomes ready again.
var Pods = []Rule{
	NewRule("becomes ready", func(editor *Editor, pod *corev1.Pod) {
		isBroken := slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool { return container.Image == BrokenImage })
		if pod.DeletionTimestamp != nil || isBroken || len(pod.Spec.SchedulingGates) > 0 {
			return
		}
		isPending := func(gate corev1.PodReadinessGate) bool { return !hasPodCondition(pod, gate.ConditionType) }
		pod.Status.Phase = corev1.PodRunning
		setPodCondition(editor, pod, corev1.ContainersReady, true)
		setPodCondition(editor, pod, corev1.PodReady, !slices.ContainsFunc(pod.Spec.ReadinessGates, isPending))
	}),
	NewRule("terminates", func(editor *Editor, pod *corev1.Pod) {
		if pod.DeletionTimestamp != nil {
			editor.Delete(pod, client.GracePeriodSeconds(0))
		}
	}),
	NewFailure("restarts its containers", func(editor *Editor, pod *corev1.Pod) {
		if GetPodPhase(pod) != Available {
			return
		}
		setPodCondition(editor, pod, corev1.ContainersReady, false)
		setPodCondition(editor, pod, corev1.PodReady, false)
		if len(pod.Status.ContainerStatuses) == 0 {
			for _, container := range pod.Spec.Containers {
				pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name})
			}
		}
		for index := range pod.Status.ContainerStatuses {
			pod.Status.ContainerStatuses[index].RestartCount++
		}
	}),
}

// GetPodPhase returns the phase of pod as an [Instance].
func GetPodPhase(pod *corev1.Pod) Phase {
	switch {
	case pod.DeletionTimestamp != nil:
		return Terminating
	case hasPodCondition(pod, corev1.PodReady):
		return Available
	}
	return Starting
}

func hasPodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == conditionType && condition.Status == corev1.ConditionTrue
	})
}

// setPodCondition omits a condition that is false.
func setPodCondition(editor *Editor, pod *corev1.Pod, conditionType corev1.PodConditionType, isTrue bool) {
	if hasPodCondition(pod, conditionType) == isTrue {
		return
	}
	conditions := slices.DeleteFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool { return condition.Type == conditionType })
	if isTrue {
		conditions = append(conditions, corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(editor.Now())})
	}
	pod.Status.Conditions = conditions
}

// getPlannerState returns the state of pod in a planner request.
func getPlannerState(pod *corev1.Pod) string {
	switch isReady := hasPodCondition(pod, corev1.PodReady); {
	case pod.DeletionTimestamp != nil && isReady:
		return "terminatingReady"
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case isReady:
		return "ready"
	}
	return "unready"
}

func hashTemplate(template corev1.PodTemplateSpec) string {
	return fmt.Sprintf("%06x", computeHash(string(mustGet(json.Marshal(template))))>>40)
}

// newPod returns a pending pod of owner, with labels added to those of template.
func newPod(view *View, owner client.Object, template corev1.PodTemplateSpec, name string, labels map[string]string) *corev1.Pod {
	template = *template.DeepCopy()
	pod := &corev1.Pod{Namespace: owner.GetNamespace(), Name: name, Labels: map[string]string{}, Annotations: template.Annotations, Finalizers: template.Finalizers, Spec: template.Spec}
	maps.Copy(pod.Labels, template.Labels)
	maps.Copy(pod.Labels, labels)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, view.server.getKind(owner))}
	pod.Status.Phase = corev1.PodPending
	return pod
}

// findUnusedPodName returns prefix with the lowest numeric suffix that no pod has.
func findUnusedPodName(view *View, namespace, prefix string) string {
	for suffix := 0; ; suffix++ {
		if name := fmt.Sprint(prefix, "-", suffix); view.Get[*corev1.Pod](namespace, name) == nil {
			return name
		}
	}
}

func getReplicaCount(replicas *int32) int {
	if replicas == nil {
		return 1
	}
	return int(*replicas)
}
