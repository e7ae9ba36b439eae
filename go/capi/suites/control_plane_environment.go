package suites

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"rollcheck/reconcilers"
)

const (
	// noCapacityAnnotation on the KubeadmControlPlane makes new Machines wait for infrastructure
	// indefinitely. A scale-up then ends after one creation, which keeps a search with faults small.
	noCapacityAnnotation = "rollcheck/no-capacity"
	// stalledImage is a template whose Machines add an etcd learner, and never start it.
	stalledImage = "stalled"
	// lateNodeImage is a template whose Machines register their Node one step after their member
	// becomes a voter.
	lateNodeImage = "late-node"

	apiServerComponent = "kube-apiserver"
	kubeadmConfigName  = "kubeadm-config"
	kubeadmConfigField = "ClusterConfiguration"
	kubeadmNodeRole    = "node-role.kubernetes.io/control-plane"
	// alarmAnnotation mirrors an etcd alarm on the Machine. Its event replaces the periodic resync by
	// which the reconciler would notice the alarm.
	alarmAnnotation = "rollcheck/etcd-alarm"
)

var staticPodComponents = []string{apiServerComponent, "kube-controller-manager", "kube-scheduler", "etcd"}

// kubeadmRules simulate the Machine controller, the providers, kubeadm and the kubelet.
var kubeadmRules = []reconcilers.Rule{
	reconcilers.NewRule("adds its etcd member as a learner", addEtcdLearner),
	reconcilers.NewRule("joins the control plane", joinControlPlane),
	reconcilers.NewRule("becomes ready", startStaticPods),
	reconcilers.NewRule("times out, and is marked for remediation", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		image := getInfrastructureImage(editor.View, machine)
		isStuck := image == brokenImage && machine.Status.NodeRef.IsDefined() || image == stalledImage && machine.Spec.ProviderID != ""
		if (isStuck || !hasProviderObjects(editor.View, machine)) && isControlPlaneMachine(machine) && !isDeleting(machine) && !isFailed(machine) {
			failMachine(editor, machine)
		}
	}),
	reconcilers.NewRule("finishes its in-place update", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if finishUpdate(editor, machine) {
			machine.Status.NodeInfo.KubeletVersion = machine.Spec.Version
		}
	}),
	reconcilers.NewRule("is drained", func(editor *reconcilers.Editor, machine *clusterv1.Machine) {
		if isDeleting(machine) && !isDrained(machine) {
			setConditions(editor, machine, false, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition)
			setConditions(editor, machine, true, clusterv1.MachineDeletingCondition)
			meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineDeletingCondition).Reason = clusterv1.MachineDeletingWaitingForPreTerminateHookReason
		}
	}),
	reconcilers.NewRule("is removed", terminateHost),
	resyncKCP,
}

// addMachineFinalizer does in the creation what the Machine controller does first.
func addMachineFinalizer(machine *clusterv1.Machine) {
	if !isDeleting(machine) {
		controllerutil.AddFinalizer(machine, clusterv1.MachineFinalizer)
	}
}

func isControlPlaneMachine(machine *clusterv1.Machine) bool {
	return metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}

func hasCapacity(kcp *controlplanev1.KubeadmControlPlane) bool {
	return kcp == nil || !metav1.HasAnnotation(kcp.ObjectMeta, noCapacityAnnotation)
}

func hasProviderObjects(view *reconcilers.View, machine *clusterv1.Machine) bool {
	return len(listProviderObjects(view, machine)) == 2
}

func isDrained(machine *clusterv1.Machine) bool {
	return hasCondition(machine, clusterv1.MachineDeletingCondition)
}

func listPreTerminateHooks(machine *clusterv1.Machine) (hooks []string) {
	for key := range machine.Annotations {
		if strings.HasPrefix(key, clusterv1.PreTerminateDeleteHookAnnotationPrefix) {
			hooks = append(hooks, key)
		}
	}
	slices.Sort(hooks)
	return hooks
}

func addEtcdLearner(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	if machine.Spec.ProviderID != "" || isDeleting(machine) || !hasProviderObjects(editor.View, machine) || !hasCapacity(editor.First[*controlplanev1.KubeadmControlPlane]()) {
		return
	}
	cluster := readEtcd(editor.View)
	hasLearner := slices.ContainsFunc(cluster.Members, func(member etcdMember) bool { return member.IsLearner })
	if hasLearner || len(cluster.Members) > 0 && !cluster.hasQuorum() {
		return
	}
	cluster.Members = append(cluster.Members, etcdMember{Name: machine.Name, IsLearner: true})
	editor.Update(cluster.encode())
	adoptProviderObjects(editor, machine)
	machine.Spec.ProviderID = "simulated://" + machine.Name
}

// joinControlPlane promotes the member of machine, and registers its Node. The host runs until the
// Machine is removed, but the Machine controller sets no nodeRef during a deletion.
func joinControlPlane(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	if machine.Spec.ProviderID == "" || machine.Status.NodeRef.IsDefined() || isDeleting(machine) {
		return
	}
	image, member := getInfrastructureImage(editor.View, machine), readEtcd(editor.View).findMember(machine.Name)
	if member == nil || image == stalledImage {
		return
	}
	updateEtcdMember(editor, machine.Name, func(member *etcdMember) { member.IsLearner = false })
	if member.IsLearner && image == lateNodeImage {
		return
	}
	if editor.Get[*corev1.ConfigMap](metav1.NamespaceSystem, kubeadmConfigName) == nil {
		editor.Create(&corev1.ConfigMap{Namespace: metav1.NamespaceSystem, Name: kubeadmConfigName, Data: map[string]string{
			kubeadmConfigField: "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: " + machine.Spec.Version + "\n",
		}})
	}
	node := &corev1.Node{Name: machine.Name, Labels: map[string]string{kubeadmNodeRole: ""}}
	node.Spec = corev1.NodeSpec{ProviderID: machine.Spec.ProviderID, Taints: []corev1.Taint{{Key: kubeadmNodeRole, Effect: corev1.TaintEffectNoSchedule}}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	editor.Create(node)
	for _, component := range staticPodComponents {
		editor.Create(newStaticPod(component, machine, component != apiServerComponent))
	}
	machine.Status.NodeRef.Name, machine.Status.NodeInfo = node.Name, &corev1.NodeSystemInfo{KubeletVersion: machine.Spec.Version}
}

func newStaticPod(component string, machine *clusterv1.Machine, isReady bool) *corev1.Pod {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[isReady]
	return &corev1.Pod{
		Namespace: metav1.NamespaceSystem, Name: component + "-" + machine.Name,
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}},
	}
}

func startStaticPods(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	if machine.Status.NodeRef.IsDefined() && getMachinePhase(machine) == reconcilers.Starting && getInfrastructureImage(editor.View, machine) != brokenImage {
		editor.Update(newStaticPod(apiServerComponent, machine, true))
		setConditions(editor, machine, true, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition, clusterv1.MachineHealthCheckSucceededCondition)
	}
}

func terminateHost(editor *reconcilers.Editor, machine *clusterv1.Machine) {
	if !isDrained(machine) || len(listPreTerminateHooks(machine)) > 0 {
		return
	}
	updateEtcdMember(editor, machine.Name, func(member *etcdMember) { member.IsStopped = true })
	for _, component := range staticPodComponents {
		editor.Delete(newStaticPod(component, machine, false), client.GracePeriodSeconds(0))
	}
	editor.Delete(&corev1.Node{Name: machine.Name})
	removeMachine(editor, machine)
}

// resyncKCP is the manager's periodic resync, which the reconciler relies on to notice that time has
// passed. Its annotation causes one event after each timer.
var resyncKCP = reconcilers.NewRule("is resynced", func(editor *reconcilers.Editor, kcp *controlplanev1.KubeadmControlPlane) {
	if elapsed := editor.Now().Sub(reconcilers.StartTime); elapsed > 0 {
		metav1.SetMetaDataAnnotation(&kcp.ObjectMeta, "rollcheck/resync", elapsed.String())
	}
})
