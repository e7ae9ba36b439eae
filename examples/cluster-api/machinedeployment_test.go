package rollcheck

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/pkg/dynamiccache"
	"sigs.k8s.io/cluster-api/pkg/features"
	runtimeclient "sigs.k8s.io/cluster-api/pkg/runtimesdk/client"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"rollcheck/capi/suites"
)

var machineDeployments = suites.MachineDeploymentConfig{
	Gates: features.MutableGates,
	MachineDeployment: func(mgr suites.Manager) suites.Reconciler {
		return &machinedeployment.Reconciler{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), RuntimeClient: updateClient{}}
	},
	MachineSet: func(mgr suites.Manager) suites.Reconciler {
		return &machineset.Reconciler{
			Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), PreflightChecks: sets.New(clusterv1.MachineSetPreflightCheckAll),
			ClusterCache: clustercache.NewFakeClusterCache(mgr.GetClient(), suites.Cluster),
			DynamicCache: newDynamicCache(mgr, setup.DynamicCacheOptions()),
		}
	},
	Webhooks: []suites.Webhook{&admission.MachineDeployment{}, &admission.MachineSet{}, &admission.Machine{}},
}

type unimplementedClient struct{ runtimeclient.Client }

type updateClient struct {
	suites.UpdateExtension[runtimeclient.CallExtensionOption]
	unimplementedClient
}

// managerCache serves provider objects from the manager's cache.
type managerCache struct {
	dynamiccache.DynamicCache
	mgr suites.Manager
}

func (c managerCache) GetCache(context.Context, schema.GroupVersionKind) (cache.Cache, bool) {
	return c.mgr.GetCache(), true
}

func newDynamicCache(mgr suites.Manager, options map[dynamiccache.ObjectType]dynamiccache.ByObjectTypeOptions) dynamiccache.DynamicCache {
	for kind, option := range options {
		if option.TypesByContract != nil {
			object, list := suites.NewProviderTypes(string(kind))
			option.TypesByContract["v1beta2"] = dynamiccache.TypesByContract{Obj: object, ObjList: list}
		}
	}
	return managerCache{dynamiccache.NewFakeDynamicCache(mgr.GetClient(), options), mgr}
}
