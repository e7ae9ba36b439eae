package capi

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// deletingReconciler deletes the oldest MachineSet.
type deletingReconciler struct{ client Client }

func (deletingReconciler) SetupWithManager(context.Context, manager.Manager, controller.Options) error {
	return nil
}

func (r deletingReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, r.client.Delete(ctx, &clusterv1.MachineSet{ObjectMeta: newObjectMeta("old-0")})
}

func TestReconcilingRejectsDeletionOfNonemptyMachineSet(t *testing.T) {
	planner := Reconciling(func(c Client) Reconciler { return deletingReconciler{c} })
	handle := Roles(fakeFeatureGates{}, planner, nil)["capi-rolling"]
	for oldSet, expected := range map[string]string{
		`{"spec":0,"replicas":0}`: `{"new":1,"old":[0]}`,
		`{"spec":1,"replicas":0}`: "deleted with spec.replicas 1 and status.replicas 0",
		`{"spec":0,"replicas":1}`: "deleted with spec.replicas 0 and status.replicas 1",
	} {
		response, err := handle([]byte(`{"replicas":1,"maxSurge":1,"maxUnavailable":0,"new":{"spec":1},"old":[` + oldSet + `]}`))
		if actual, _ := json.Marshal(response); !strings.Contains(string(actual), expected) {
			t.Errorf("%s: got %s and %v, expected %s", oldSet, actual, err, expected)
		}
	}
}
