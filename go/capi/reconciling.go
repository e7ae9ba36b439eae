package capi

import (
	"cmp"
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reconciling returns a Planner that runs a complete MachineDeployment reconciler. It needs only
// exported APIs, but takes milliseconds per request instead of microseconds.
func Reconciling(newReconciler NewReconciler) Planner {
	getHarness := newLazyHarness(newReconciler)
	return func(ctx context.Context, d *Deployment) (plan Plan, err error) {
		h, objects := getHarness(), append(newClusterObjects(false), d.MachineDeployment)
		for _, machineSet := range d.MachineSets {
			objects = append(objects, machineSet)
		}
		for _, machine := range d.Machines {
			objects = append(objects, machine)
		}
		h.resetObjects(objects)
		if err := h.reconcile(d.MachineDeployment); err != nil {
			return plan, err
		}
		for _, machineSet := range d.MachineSets {
			written := &clusterv1.MachineSet{}
			if err := h.Get(ctx, client.ObjectKeyFromObject(machineSet), written); err != nil {
				return plan, err
			}
			if err := checkDeletion(written); err != nil {
				return plan, err
			}
			if machineSet.Name == newSetName {
				plan.New = written
			} else {
				plan.Old = append(plan.Old, written)
			}
		}
		return plan, nil
	}
}

// checkDeletion validates a model assumption that a response cannot represent: a MachineSet is
// deleted only if it is empty.
func checkDeletion(machineSet *clusterv1.MachineSet) error {
	specCount, statusCount := *machineSet.Spec.Replicas, *cmp.Or(machineSet.Status.Replicas, new(int32))
	if machineSet.DeletionTimestamp != nil && (specCount > 0 || statusCount > 0) {
		return fmt.Errorf("MachineSet %s is deleted with spec.replicas %d and status.replicas %d", machineSet.Name, specCount, statusCount)
	}
	return nil
}
