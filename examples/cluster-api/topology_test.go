package rollcheck

import (
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	topologycluster "sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/pkg/features"
	runtimeclient "sigs.k8s.io/cluster-api/pkg/runtimesdk/client"
	"sigs.k8s.io/cluster-api/util/index"

	"rollcheck/capi/suites"
)

type lifecycleClient struct {
	suites.LifecycleExtension[runtimeclient.CallExtensionOption]
	unimplementedClient
}

var topologies = suites.TopologyConfig{
	Gates: features.MutableGates,
	Topology: func(mgr suites.Manager) suites.Reconciler {
		var runtimeClient lifecycleClient
		runtimeClient.Manager = mgr
		return &topologycluster.Reconciler{
			Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), RuntimeClient: runtimeClient,
			ClusterCache: clustercache.NewFakeClusterCache(mgr.GetClient(), suites.Cluster),
		}
	},
	AddIndex: index.ByClusterClassRef,
	ClusterWebhook: func(mgr suites.Manager) suites.Webhook {
		return &admission.Cluster{Client: mgr.GetClient(), ClusterCacheReader: clustercache.NewFakeClusterCache(mgr.GetClient(), suites.Cluster)}
	},
	Webhooks: []suites.Webhook{&admission.MachineDeployment{}, &admission.MachinePool{}, &admission.MachineHealthCheck{}},
}
