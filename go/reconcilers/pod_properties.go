package reconcilers

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ListPods returns a [Suite].Instances function with one instance for each pod that is not
// terminating. revisionLabel selects its column in a trace.
func ListPods(revisionLabel string) func(*View) []Instance {
	return listPodGroups(func(pod *corev1.Pod) string { return pod.Name }, revisionLabel, 1)
}

// ListPodGroups is [ListPods] for instances of size pods with the same value of groupLabel. An
// instance is available if all its pods are.
func ListPodGroups(groupLabel, revisionLabel string, size int) func(*View) []Instance {
	return listPodGroups(func(pod *corev1.Pod) string { return pod.Labels[groupLabel] }, revisionLabel, size)
}

func listPodGroups(getName func(*corev1.Pod) string, revisionLabel string, size int) func(*View) []Instance {
	return func(view *View) (instances []Instance) {
		groups := map[string][]*corev1.Pod{}
		for _, pod := range view.List[*corev1.Pod]() {
			if GetPodPhase(pod) != Terminating {
				groups[getName(pod)] = append(groups[getName(pod)], pod)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			pods := groups[name]
			instance := Instance{Name: name, Group: pods[0].Labels[revisionLabel], Phase: Available}
			if len(pods) < size || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return GetPodPhase(pod) != Available }) {
				instance.Phase = Starting
			}
			instances = append(instances, instance)
		}
		return instances
	}
}

// CheckPods returns an error unless exactly count pods exist, and each is ready and has the images
// of template. Use it in [Suite].Converged.
func CheckPods(view *View, count int, template corev1.PodTemplateSpec) error {
	pods := view.List[*corev1.Pod]()
	for _, pod := range pods {
		if GetPodPhase(pod) != Available {
			return fmt.Errorf("pod %s is not ready, or is terminating", pod.Name)
		}
		if !slices.EqualFunc(pod.Spec.Containers, template.Spec.Containers, func(a, b corev1.Container) bool { return a.Image == b.Image }) {
			return fmt.Errorf("pod %s does not have the template's images", pod.Name)
		}
	}
	if len(pods) != count {
		return fmt.Errorf("%d pods exist, expected %d", len(pods), count)
	}
	return nil
}
