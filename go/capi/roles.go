// Package capi converts rollcheck's requests to Cluster API objects, runs real controller code on
// them, and converts the resulting writes to responses.
package capi

import (
	"sync"

	"rollcheck"
)

// FeatureGates is Cluster API's MutableGates.
type FeatureGates interface {
	SetFromMap(map[string]bool) error
}

// Roles returns handlers that use plan for the three MachineDeployment roles and machineSet for
// capi-machineset. Either may be nil. The InPlaceUpdates feature gate is enabled only for requests
// with in-place updates.
func Roles(gates FeatureGates, plan Planner, machineSet NewReconciler) rollcheck.Roles {
	roles, setInPlaceGate := rollcheck.Roles{}, newInPlaceGateSetter(gates)
	if plan != nil {
		handler := rollcheck.Handle(func(request rollcheck.MachineDeploymentRequest) (rollcheck.MachineDeploymentAnswer, error) {
			setInPlaceGate(request.Updating != nil)
			return plan.handleRequest(request)
		})
		roles["capi-rolling"], roles["capi-ondelete"], roles["capi-inplace"] = handler, handler, handler
	}
	if machineSet != nil {
		getHarness := newLazyHarness(machineSet)
		roles["capi-machineset"] = rollcheck.Handle(func(request rollcheck.MachineSetRequest) (rollcheck.MachineSetAnswer, error) {
			setInPlaceGate(request.InPlace != nil)
			return planMachineSet(getHarness(), request)
		})
	}
	return roles
}

// newInPlaceGateSetter returns a setter for the InPlaceUpdates feature gate. gates is not modified
// before the first request, so other tests are unaffected.
func newInPlaceGateSetter(gates FeatureGates) func(enabled bool) {
	var current *bool
	return func(enabled bool) {
		if current == nil || *current != enabled {
			must(gates.SetFromMap(map[string]bool{"InPlaceUpdates": enabled}))
			current = &enabled
		}
	}
}

func newLazyHarness(newReconciler NewReconciler) func() *harness {
	return sync.OnceValue(func() *harness { return newHarness(newReconciler) })
}
