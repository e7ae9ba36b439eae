package reconcilers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// StatefulSets is the StatefulSet controller, from rollcheck's planner k8s-stateful-set with
// maxUnavailable enabled. Each of its reconciles is atomic. It ignores volume claims and
// minReadySeconds, and keeps no unused revision.
var StatefulSets = NewRule("is reconciled by the StatefulSet controller", reconcileStatefulSet)

type statefulSetRequest struct {
	MaxUnavailableGate bool                                 `json:"maxUnavailableGate"`
	Replicas           int                                  `json:"replicas"`
	Policy             appsv1.PodManagementPolicyType       `json:"policy"`
	Strategy           appsv1.StatefulSetUpdateStrategyType `json:"strategy"`
	Partition          int32                                `json:"partition"`
	MaxUnavailable     *intstr.IntOrString                  `json:"maxUnavailable,omitempty"`
	Revisions          int                                  `json:"revisions"`
	Update             int                                  `json:"update"`
	Current            int                                  `json:"current"`
	Pods               []*statefulSetPod                    `json:"pods"`
}

type statefulSetPod struct {
	Revision int    `json:"revision"`
	State    string `json:"state"`
}

type statefulSetPlan struct {
	Create  []struct{ Ordinal, Revision int }
	Delete  []int
	Current int
	Status  struct{ Replicas, Ready, Current, Updated int32 }
}

func reconcileStatefulSet(editor *Editor, set *appsv1.StatefulSet) {
	if set.DeletionTimestamp != nil {
		return
	}
	updateName := ensureRevision(editor, set)
	revisions, pods := editor.ListOwned[*appsv1.ControllerRevision](set), editor.ListOwned[*corev1.Pod](set)
	findRevision := func(name string) int {
		return slices.IndexFunc(revisions, func(revision *appsv1.ControllerRevision) bool { return revision.Name == name })
	}
	request := newStatefulSetRequest(set)
	request.Revisions, request.Update = len(revisions), findRevision(updateName)
	request.Current = findRevision(cmp.Or(set.Status.CurrentRevision, updateName))
	usedRevisions := []int{request.Update, request.Current}
	for _, pod := range pods {
		index := mustGet(strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))) - getFirstOrdinal(set)
		if index < 0 {
			editor.Delete(pod)
			continue
		}
		revision := findRevision(pod.Labels[appsv1.StatefulSetRevisionLabel])
		request.Pods = append(request.Pods, make([]*statefulSetPod, max(index+1-len(request.Pods), 0))...)
		request.Pods[index], usedRevisions = &statefulSetPod{revision, getPlannerState(pod)}, append(usedRevisions, revision)
	}

	plan := callPlanner[statefulSetPlan](editor.View, "k8s-stateful-set", request)
	for _, creation := range plan.Create {
		// The name is still taken if the pod of an earlier StatefulSet is terminating.
		if pod := newStatefulSetPod(editor.View, set, creation.Ordinal, revisions[creation.Revision]); editor.Get[*corev1.Pod](pod.Namespace, pod.Name) == nil {
			editor.Create(pod)
		}
	}
	for _, index := range plan.Delete {
		editor.Delete(&corev1.Pod{Namespace: set.Namespace, Name: fmt.Sprint(set.Name, "-", getFirstOrdinal(set)+index)})
	}
	for index, revision := range revisions {
		if !slices.Contains(usedRevisions, index) {
			editor.Delete(revision)
		}
	}
	set.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: revisions[plan.Current].Name, UpdateRevision: updateName,
		Replicas: plan.Status.Replicas, ReadyReplicas: plan.Status.Ready, AvailableReplicas: plan.Status.Ready,
		CurrentReplicas: plan.Status.Current, UpdatedReplicas: plan.Status.Updated,
	}
}

func newStatefulSetRequest(set *appsv1.StatefulSet) statefulSetRequest {
	request := statefulSetRequest{
		MaxUnavailableGate: true, Replicas: getReplicaCount(set.Spec.Replicas), Pods: []*statefulSetPod{},
		Policy:   cmp.Or(set.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement),
		Strategy: cmp.Or(set.Spec.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType),
	}
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		request.Partition, request.MaxUnavailable = *cmp.Or(rolling.Partition, new(int32)), rolling.MaxUnavailable
	}
	return request
}

func getFirstOrdinal(set *appsv1.StatefulSet) int {
	return int(cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start)
}

// ensureRevision returns the name of the ControllerRevision that stores the template of set.
func ensureRevision(editor *Editor, set *appsv1.StatefulSet) string {
	revision := &appsv1.ControllerRevision{Namespace: set.Namespace, Name: set.Name + "-" + hashTemplate(set.Spec.Template)}
	revision.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, editor.server.getKind(set))}
	revision.Data.Raw = mustGet(json.Marshal(set.Spec.Template))
	// An existing revision may still belong to an earlier StatefulSet of the same name.
	if editor.Get[*appsv1.ControllerRevision](revision.Namespace, revision.Name) == nil {
		editor.Create(revision)
	} else {
		editor.Update(revision)
	}
	return revision.Name
}

func newStatefulSetPod(view *View, set *appsv1.StatefulSet, index int, revision *appsv1.ControllerRevision) *corev1.Pod {
	var template corev1.PodTemplateSpec
	must(json.Unmarshal(revision.Data.Raw, &template))
	ordinal := strconv.Itoa(getFirstOrdinal(set) + index)
	name := set.Name + "-" + ordinal
	pod := newPod(view, set, template, name, map[string]string{
		appsv1.StatefulSetRevisionLabel: revision.Name, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: ordinal,
	})
	pod.Spec.Hostname, pod.Spec.Subdomain = name, set.Spec.ServiceName
	return pod
}
