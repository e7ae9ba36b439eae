package reconcilers

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// ReplicaSets is the ReplicaSet controller. Each of its reconciles is atomic, and reports the pods
// from before its own writes. It deletes unready pods first, and ignores minReadySeconds.
var ReplicaSets = NewRule("is reconciled by the ReplicaSet controller", func(editor *Editor, set *appsv1.ReplicaSet) {
	if set.DeletionTimestamp != nil {
		return
	}
	var ready, unready []*corev1.Pod
	for _, pod := range editor.ListOwned[*corev1.Pod](set) {
		switch GetPodPhase(pod) {
		case Available:
			ready = append(ready, pod)
		case Starting:
			unready = append(unready, pod)
		}
	}
	active, desired := slices.Concat(ready, unready), getReplicaCount(set.Spec.Replicas)
	for range desired - len(active) {
		editor.Create(newPod(editor.View, set, set.Spec.Template, findUnusedPodName(editor.View, set.Namespace, set.Name), nil))
	}
	for _, pod := range active[min(desired, len(active)):] {
		editor.Delete(pod)
	}
	set.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: set.Generation, Replicas: int32(len(active)), FullyLabeledReplicas: int32(len(active)),
		ReadyReplicas: int32(len(ready)), AvailableReplicas: int32(len(ready)),
	}
})
