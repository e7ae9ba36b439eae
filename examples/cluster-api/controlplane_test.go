package rollcheck

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/etcd"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/reconcilers/kubeadmcontrolplane"
	kcpsetup "sigs.k8s.io/cluster-api/controlplane/kubeadm/setup"
	kcpadmission "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/pkg/dynamiccache"
	"sigs.k8s.io/cluster-api/pkg/features"
	"sigs.k8s.io/cluster-api/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/capi/suites"
)

// controlPlaneClusterCache adds the REST config that the fake lacks. Nothing connects with it.
type controlPlaneClusterCache struct{ clustercache.ClusterCache }

func (controlPlaneClusterCache) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{Host: "rollcheck.invalid"}, nil
}

// controlPlaneManagement returns the real Workload without its two port forwards.
type controlPlaneManagement struct {
	pkg.ManagementCluster
	manager suites.Manager
}

func (m controlPlaneManagement) GetWorkloadCluster(ctx context.Context, cluster *clusterv1.Cluster, algorithm bootstrapv1.EncryptionAlgorithmType) (pkg.WorkloadCluster, error) {
	workload, err := m.ManagementCluster.GetWorkloadCluster(ctx, cluster, algorithm)
	if err != nil {
		return nil, err
	}
	suites.SetPrivateField(workload, func(ctx context.Context, endpoint string) (*etcd.Client, error) {
		connection, err := suites.DialEtcd(ctx, m.manager, endpoint)
		return &etcd.Client{EtcdClient: connection, Endpoint: endpoint, LeaderID: connection.LeaderID, CallTimeout: time.Minute}, err
	}, "etcdClientGenerator", "createClient")
	return controlPlaneWorkload{workload}, nil
}

type controlPlaneWorkload struct{ pkg.WorkloadCluster }

func (controlPlaneWorkload) GetAPIServerCertificateExpiry(context.Context, *bootstrapv1.KubeadmConfig, string) (*time.Time, error) {
	return new(suites.CertificateExpiry), nil
}

var controlPlanes = suites.ControlPlaneConfig{
	Gates: features.MutableGates,
	KubeadmControlPlane: func(mgr suites.Manager) suites.Reconciler {
		clusterCache := controlPlaneClusterCache{clustercache.NewFakeClusterCache(mgr.GetClient(), suites.Cluster)}
		reconciler := &kubeadmcontrolplane.Reconciler{
			Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), SecretCachingClient: mgr.GetClient(),
			ClusterCache: clusterCache, RuntimeClient: updateClient{},
			DynamicCache: dynamiccache.NewFakeDynamicCache(mgr.GetClient(), kcpsetup.DynamicCacheOptions()),
			// The fake's last probe is at its creation, so the grace period must not expire.
			EtcdDialTimeout: time.Minute, EtcdCallTimeout: time.Minute, RemoteConditionsGracePeriod: 1000 * time.Hour,
		}
		suites.SetPrivateField(reconciler, controlPlaneManagement{&pkg.Management{
			Client: mgr.GetClient(), SecretCachingClient: mgr.GetClient(), ClusterCache: clusterCache,
			ClientCertCache: cache.New[pkg.ClientCertEntry](context.Background(), 24*time.Hour),
		}, mgr}, "managementCluster")
		return reconciler
	},
	Webhooks: []suites.Webhook{&kcpadmission.KubeadmControlPlane{}, &admission.Machine{}},
}
