package suites

import (
	"context"
	"encoding/json"
	"fmt"

	runtimecatalog "sigs.k8s.io/cluster-api/api/runtime/catalog"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// harmlessVersion is a version whose in-place update does not affect availability.
const harmlessVersion = "v1.34.9"

// UpdateExtension has the methods of Cluster API's runtime client for an extension that can update
// only the Kubernetes version in place. Option is that client's CallExtensionOption.
type UpdateExtension[Option any] struct{}

// GetAllExtensions returns one extension for every hook.
func (UpdateExtension[Option]) GetAllExtensions(context.Context, runtimecatalog.Hook, client.Object) ([]string, error) {
	return []string{"version"}, nil
}

// CallExtension answers CanUpdateMachineSet and CanUpdateMachine.
func (UpdateExtension[Option]) CallExtension(
	_ context.Context, hook runtimecatalog.Hook, _ client.Object, _ string, request hooks.RequestObject, response hooks.ResponseObject, _ ...Option,
) error {
	var version string
	switch request := request.(type) {
	case *hooks.CanUpdateMachineSetRequest:
		version = request.Desired.MachineSet.Spec.Template.Spec.Version
		response.(*hooks.CanUpdateMachineSetResponse).MachineSetPatch = newReplacePatch("/spec/template/spec/version", version)
	case *hooks.CanUpdateMachineRequest:
		version = request.Desired.Machine.Spec.Version
		response.(*hooks.CanUpdateMachineResponse).MachinePatch = newReplacePatch("/spec/version", version)
	default:
		return fmt.Errorf("the update extension does not implement %s", runtimecatalog.HookName(hook))
	}
	// The field exists from v1.15.
	return json.Unmarshal(fmt.Appendf(nil, `{"affectsAvailability":%t}`, version != harmlessVersion), response)
}

func newReplacePatch(path, value string) hooks.Patch {
	return hooks.Patch{PatchType: hooks.JSONPatchType, Patch: fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":%q}]`, path, value)}
}
