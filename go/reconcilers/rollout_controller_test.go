package reconcilers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const imageLabel = "image"

// rolloutReconciler replaces a Deployment's pods with maxSurge 1 and maxUnavailable 0. bug names the
// defect to include, or is "".
type rolloutReconciler struct {
	client.Client
	bug string
	// firstImage is the cache of the bug "caches-template".
	firstImage string
}

func (r *rolloutReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	deployment, list := &appsv1.Deployment{}, &corev1.PodList{}
	if err := r.Get(ctx, request.NamespacedName, deployment); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.List(ctx, list); err != nil && r.bug != "ignores-list-error" {
		return reconcile.Result{}, err
	}
	image, replicas := deployment.Spec.Template.Spec.Containers[0].Image, int(*deployment.Spec.Replicas)
	if r.bug == "caches-template" && r.firstImage == "" {
		r.firstImage = image
	} else if r.bug == "caches-template" && image == "v3" {
		image = r.firstImage
	}
	if image != "v1" {
		if done, result, err := r.misbehave(ctx, deployment); done {
			return result, err
		}
	}
	return reconcile.Result{}, r.replacePod(ctx, deployment, list.Items, image, replicas)
}

func (r *rolloutReconciler) replacePod(ctx context.Context, deployment *appsv1.Deployment, pods []corev1.Pod, image string, replicas int) error {
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	old := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Labels[imageLabel] == image })
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return GetPodPhase(&pod) != Available })
	switch {
	case r.bug == "creates-forever" && image != "v1":
		return errors.Join(r.Create(ctx, &corev1.ConfigMap{Namespace: deployment.Namespace, GenerateName: "map-"}), errors.New("retry"))
	case len(pods) <= replicas && len(pods)-len(old) < replicas:
		pod := &corev1.Pod{Namespace: deployment.Namespace, GenerateName: "pod-", Labels: map[string]string{imageLabel: image}}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Image: image}}
		must(controllerutil.SetControllerReference(deployment, pod, r.Scheme()))
		return r.Create(ctx, pod)
	case len(old) > 0 && (len(ready) > replicas || r.bug == "deletes-early"):
		return client.IgnoreNotFound(r.Delete(ctx, &old[0]))
	}
	return nil
}

// misbehave runs the defects that do not depend on the pods, and returns true to end the reconcile.
func (r *rolloutReconciler) misbehave(ctx context.Context, deployment *appsv1.Deployment) (bool, reconcile.Result, error) {
	switch r.bug {
	case "panics":
		deployment.Spec.Template.Annotations["key"] = "assigned to a nil map"
	case "hangs":
		for start := time.Now(); time.Since(start) == 0; {
		}
	case "exits":
		os.Exit(7)
	case "is-random":
		_ = r.Get(ctx, client.ObjectKey{Namespace: deployment.Namespace, Name: fmt.Sprint(rand.Int())}, &corev1.Pod{})
	case "reads-in-map-order":
		for name := range map[string]bool{"a": true, "b": true, "c": true, "d": true} {
			_ = r.Get(ctx, client.ObjectKey{Namespace: deployment.Namespace, Name: name}, &corev1.Pod{})
		}
	case "flips-status":
		deployment.Status.Replicas = 1 - deployment.Status.Replicas
		must(client.IgnoreNotFound(r.Status().Update(ctx, deployment)))
	case "always-fails":
		return true, reconcile.Result{}, errors.New("always fails")
	case "waits-with-requeue":
		return time.Now().Before(StartTime.Add(30 * time.Minute)), reconcile.Result{RequeueAfter: time.Minute}, nil
	case "waits-without-requeue":
		return time.Now().Before(StartTime.Add(30 * time.Minute)), reconcile.Result{}, nil
	case "drops-conflict", "marks-before-work":
		return r.markRevision(ctx, deployment)
	}
	return false, reconcile.Result{}, nil
}

// markRevision records that the rollout has started, and skips it if that was recorded earlier
// without the first new pod.
func (r *rolloutReconciler) markRevision(ctx context.Context, deployment *appsv1.Deployment) (bool, reconcile.Result, error) {
	if deployment.Status.Replicas == 0 {
		deployment.Status.Replicas = 1
		return r.Status().Update(ctx, deployment) != nil, reconcile.Result{}, nil
	}
	pods := &corev1.PodList{}
	err := r.List(ctx, pods, client.MatchingLabels{imageLabel: "v2"})
	return len(pods.Items) == 0, reconcile.Result{}, err
}

func setImage(image string) Edit {
	return NewEdit("sets the image to "+image, func(deployment *appsv1.Deployment) {
		deployment.Spec.Template.Spec.Containers[0].Image = image
	})
}

func newTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Labels: map[string]string{"app": "a"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "v1"}}}}
}

// newRolloutSuite completes scenario with a Deployment, and by default one replica and one edit.
func newRolloutSuite(bug string, scenario Scenario) Suite {
	scenario.Name, scenario.Replicas = "rollout", max(scenario.Replicas, 1)
	scenario.Objects = func(replicas int32) []client.Object {
		return []client.Object{&appsv1.Deployment{Name: "app", Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: newTemplate()}}}
	}
	if scenario.Edits == nil {
		scenario.Edits = []Edit{setImage("v2")}
	}
	return Suite{
		Scheme: scheme.Scheme, Environment: Pods, Instances: ListPods(imageLabel), Scenarios: []Scenario{scenario},
		Controllers: map[string]SetupFunc{"Rollout": func(_ context.Context, mgr manager.Manager) error {
			controller := builder.ControllerManagedBy(mgr).For(&appsv1.Deployment{})
			if bug != "does-not-watch-pods" {
				controller = controller.Owns(&corev1.Pod{})
			}
			return controller.Complete(&rolloutReconciler{Client: mgr.GetClient(), bug: bug})
		}},
		Bounds: func(view *View) Bounds {
			return Bounds{Replicas: int(*view.First[*appsv1.Deployment]().Spec.Replicas), MaxSurge: 1}
		},
		Converged: func(view *View) error {
			spec := view.First[*appsv1.Deployment]().Spec
			return CheckPods(view, int(*spec.Replicas), spec.Template)
		},
	}
}

// NewRolloutSuite is for the external tests.
var NewRolloutSuite = newRolloutSuite
