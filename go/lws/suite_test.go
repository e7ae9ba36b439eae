package lws

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lws "sigs.k8s.io/lws/api/leaderworkerset/v1"
	"sigs.k8s.io/lws/pkg/controllers"
	"sigs.k8s.io/lws/pkg/webhooks"

	"rollcheck/reconcilers"
)

var _ = lws.AddToScheme(scheme.Scheme)

var suite = reconcilers.Suite{
	Scheme: scheme.Scheme,
	Controllers: map[string]reconcilers.SetupFunc{
		"LeaderWorkerSet": func(_ context.Context, mgr ctrl.Manager) error {
			return controllers.NewLeaderWorkerSetReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder("")).SetupWithManager(mgr)
		},
		"Pod": func(_ context.Context, mgr ctrl.Manager) error {
			return controllers.NewPodReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder(""), nil).SetupWithManager(mgr)
		},
	},
	Webhooks:    []reconcilers.Webhook{reconcilers.NewCreationWebhook(webhooks.NewPodWebhook(nil).Setup)},
	Environment: append(reconcilers.Pods, reconcilers.StatefulSets),
	Instances:   reconcilers.ListPodGroups(lws.GroupIndexLabelKey, lws.RevisionKey, 2),
	Bounds:      func(*reconcilers.View) reconcilers.Bounds { return reconcilers.Bounds{Replicas: 2, MaxUnavailable: 1} },
	Converged: func(view *reconcilers.View) error {
		return reconcilers.CheckPods(view, 4, view.First[*lws.LeaderWorkerSet]().Spec.LeaderWorkerTemplate.WorkerTemplate)
	},
	Scenarios: []reconcilers.Scenario{{Name: "rolling", Replicas: 2, Objects: listObjects, Preemptions: new(0), IdleFirst: true, Edits: []reconcilers.Edit{
		reconcilers.NewEdit("changes the image", func(set *lws.LeaderWorkerSet) {
			set.Spec.LeaderWorkerTemplate.WorkerTemplate.Spec.Containers[0].Image = "v2"
		}),
	}}},
}

func listObjects(replicas int32) []client.Object {
	set := &lws.LeaderWorkerSet{Name: "app", Spec: lws.LeaderWorkerSetSpec{Replicas: &replicas, StartupPolicy: lws.LeaderCreatedStartupPolicy}}
	set.Spec.LeaderWorkerTemplate = lws.LeaderWorkerTemplate{Size: new(int32(2)), RestartPolicy: lws.RecreateGroupOnPodRestart}
	set.Spec.LeaderWorkerTemplate.WorkerTemplate.Spec.Containers = []corev1.Container{{Name: "app", Image: "v1"}}
	set.Spec.RolloutStrategy.RollingUpdateConfiguration = &lws.RollingUpdateConfiguration{Partition: new(int32(0)), MaxUnavailable: intstr.FromInt(1)}
	return []client.Object{set}
}

func TestReconcilersLeaderWorkerSet(t *testing.T) { suite.Check(t) }
