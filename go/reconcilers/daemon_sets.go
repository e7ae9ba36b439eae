package reconcilers

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DaemonSets is the DaemonSet controller, from rollcheck's planner k8s-daemon-set. Each of its
// reconciles is atomic, and takes the Nodes that match nodeSelector in order of name. It ignores
// affinity, taints and minReadySeconds.
var DaemonSets = NewRule("is reconciled by the DaemonSet controller", reconcileDaemonSet)

type daemonSetRequest struct {
	Strategy       appsv1.DaemonSetUpdateStrategyType `json:"strategy"`
	MaxUnavailable *intstr.IntOrString                `json:"maxUnavailable,omitempty"`
	MaxSurge       *intstr.IntOrString                `json:"maxSurge,omitempty"`
	Nodes          []daemonSetNode                    `json:"nodes"`
}

type daemonSetNode struct {
	Pods  []daemonSetPod `json:"pods"`
	Count int            `json:"count"`
}

type daemonSetPod struct {
	Revision string `json:"revision"`
	State    string `json:"state"`
}

type daemonSetPlan struct {
	// Nodes has one outcome for each node.
	Nodes [][]struct {
		Create bool
		Delete []int
	}
	Status struct{ Scheduled, Updated, Available int32 }
}

func reconcileDaemonSet(editor *Editor, set *appsv1.DaemonSet) {
	if set.DeletionTimestamp != nil {
		return
	}
	strategy, hash := set.Spec.UpdateStrategy, hashTemplate(set.Spec.Template)
	rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	request := daemonSetRequest{
		Strategy:       cmp.Or(strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType),
		MaxUnavailable: cmp.Or(rolling.MaxUnavailable, new(intstr.FromInt(1))), MaxSurge: cmp.Or(rolling.MaxSurge, new(intstr.FromInt(0))),
		Nodes: []daemonSetNode{},
	}
	nodes := slices.DeleteFunc(editor.List[*corev1.Node](), func(node *corev1.Node) bool {
		return !labels.SelectorFromSet(set.Spec.Template.Spec.NodeSelector).Matches(labels.Set(node.Labels))
	})
	podsByNode := map[string][]*corev1.Pod{}
	for _, pod := range editor.ListOwned[*corev1.Pod](set) {
		if !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName }) {
			editor.Delete(pod)
		}
		podsByNode[pod.Spec.NodeName] = append(podsByNode[pod.Spec.NodeName], pod)
	}
	for _, node := range nodes {
		entry := daemonSetNode{Pods: []daemonSetPod{}, Count: 1}
		for _, pod := range podsByNode[node.Name] {
			revision := map[bool]string{true: "new", false: "old"}[pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == hash]
			entry.Pods = append(entry.Pods, daemonSetPod{revision, getPlannerState(pod)})
		}
		request.Nodes = append(request.Nodes, entry)
	}

	plan := callPlanner[daemonSetPlan](editor.View, "k8s-daemon-set", request)
	for index, node := range nodes {
		outcome := plan.Nodes[index][0]
		if outcome.Create {
			name := findUnusedPodName(editor.View, set.Namespace, set.Name+"-"+node.Name)
			pod := newPod(editor.View, set, set.Spec.Template, name, map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: hash})
			pod.Spec.NodeName = node.Name
			editor.Create(pod)
		}
		for _, podIndex := range outcome.Delete {
			editor.Delete(podsByNode[node.Name][podIndex])
		}
	}
	status, desired := plan.Status, int32(len(nodes))
	set.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: set.Generation, DesiredNumberScheduled: desired, CurrentNumberScheduled: status.Scheduled,
		NumberReady: status.Available, NumberAvailable: status.Available, NumberUnavailable: desired - status.Available, UpdatedNumberScheduled: status.Updated,
	}
}
