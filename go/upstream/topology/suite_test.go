package topology

import (
	"os"
	"testing"

	"sigs.k8s.io/cluster-api/controllers/clustercache"
	topologycluster "sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/index"

	"rollcheck/capi/suites"
)

type topologyUnimplementedClient struct{ runtimeclient.Client }

type topologyRuntimeClient struct {
	suites.LifecycleExtension[runtimeclient.CallExtensionOption]
	topologyUnimplementedClient
}

var topologyConfig = suites.TopologyConfig{
	Gates: feature.MutableGates,
	Topology: func(mgr suites.Manager) suites.Reconciler {
		var runtimeClient topologyRuntimeClient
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

func TestReconcilersTopology(t *testing.T) { topologyConfig.NewSuite(suites.PullRequest).Check(t) }

func TestNightlyTopology(t *testing.T) {
	if os.Getenv("ROLLCHECK_NIGHTLY") == "" {
		t.Skip("ROLLCHECK_NIGHTLY is not set")
	}
	topologyConfig.NewSuite(suites.Nightly).Check(t)
}
