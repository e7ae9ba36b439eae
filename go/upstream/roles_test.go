// Package upstream tests rollcheck/capi, and the built-in planners, against Cluster API's own reconcilers.
package upstream

import (
	"context"
	"os"

	runtimecatalog "sigs.k8s.io/cluster-api/api/runtime/catalog"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"rollcheck"
	"rollcheck/capi"
)

// inPlaceRole is the built-in planner version that matches the Cluster API release in go.mod.
const inPlaceRole = "capi-inplace@before-max-surge-fix"

var roles = newRoles()

func init() { roles.ServeIfAsked() }

func newRoles() rollcheck.Roles {
	roles := capi.Roles(feature.MutableGates, capi.Reconciling(newMachineDeploymentReconciler), newMachineSetReconciler)
	roles[inPlaceRole] = roles["capi-inplace"]
	delete(roles, "capi-inplace")
	return roles
}

func newMachineDeploymentReconciler(c capi.Client) capi.Reconciler {
	return &machinedeployment.Reconciler{Client: c, APIReader: c, RuntimeClient: versionUpdater{}}
}

func newMachineSetReconciler(c capi.Client) capi.Reconciler {
	return &machineset.Reconciler{
		Client: interceptor.NewClient(c, faults[os.Getenv("FAULT")]), APIReader: c, PreflightChecks: capi.PreflightChecks,
		ClusterCache: clustercache.NewFakeClusterCache(c, capi.Cluster),
	}
}

// versionUpdater is a runtime client with one update extension.
type versionUpdater struct{ runtimeclient.Client }

func (versionUpdater) GetAllExtensions(context.Context, runtimecatalog.Hook, client.Object) ([]string, error) {
	return []string{"version"}, nil
}

func (versionUpdater) CallExtension(
	_ context.Context, _ runtimecatalog.Hook, _ client.Object, _ string,
	request hooks.RequestObject, response hooks.ResponseObject, _ ...runtimeclient.CallExtensionOption,
) error {
	return capi.UpdateVersion(request, response)
}
