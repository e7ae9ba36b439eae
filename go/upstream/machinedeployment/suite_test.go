package machinedeployment

import (
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
	"sigs.k8s.io/cluster-api/feature"

	"rollcheck/capi/suites"
)

type unimplementedClient struct{ runtimeclient.Client }

type runtimeClient struct {
	suites.UpdateExtension[runtimeclient.CallExtensionOption]
	unimplementedClient
}

var config = suites.MachineDeploymentConfig{
	Gates: feature.MutableGates,
	MachineDeployment: func(mgr suites.Manager) suites.Reconciler {
		return &machinedeployment.Reconciler{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), RuntimeClient: runtimeClient{}}
	},
	MachineSet: func(mgr suites.Manager) suites.Reconciler {
		return &machineset.Reconciler{
			Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), PreflightChecks: sets.New(clusterv1.MachineSetPreflightCheckAll),
			ClusterCache: clustercache.NewFakeClusterCache(mgr.GetClient(), suites.Cluster),
		}
	},
	Webhooks: []suites.Webhook{&admission.MachineDeployment{}, &admission.MachineSet{}, &admission.Machine{}},
}

func TestReconcilersMachineDeployment(t *testing.T) { config.NewSuite(suites.PullRequest).Check(t) }

func TestNightlyMachineDeployment(t *testing.T) {
	if os.Getenv("ROLLCHECK_NIGHTLY") == "" {
		t.Skip("ROLLCHECK_NIGHTLY is not set")
	}
	config.NewSuite(suites.Nightly).Check(t)
}
