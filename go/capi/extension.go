package capi

import (
	"context"
	"encoding/json"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
)

// UpdateVersion answers the CanUpdateMachineSet hook as an update extension that can change only a
// Machine's version. Old MachineSets differ from the new one in version, and also in failure domain
// if the request's CanUpdateInPlace is false.
func UpdateVersion(request hooks.RequestObject, response hooks.ResponseObject) error {
	version := request.(*hooks.CanUpdateMachineSetRequest).Desired.MachineSet.Spec.Template.Spec.Version
	patch, err := json.Marshal([]map[string]string{{"op": "replace", "path": "/spec/template/spec/version", "value": version}})
	response.(*hooks.CanUpdateMachineSetResponse).MachineSetPatch = hooks.Patch{PatchType: hooks.JSONPatchType, Patch: patch}
	return err
}

// CanUpdateInPlace reports whether the patch of [UpdateVersion] covers every difference between
// oldSet and newSet. It is for planners that do not call the hook.
func CanUpdateInPlace(_ context.Context, oldSet, newSet *clusterv1.MachineSet) (bool, error) {
	return oldSet.Spec.Template.Spec.FailureDomain == newSet.Spec.Template.Spec.FailureDomain, nil
}
