package suites

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
)

// EtcdClient has the methods of etcd's client that Cluster API calls. Each makes API calls for the
// ConfigMap that stores the members, so the search interleaves them and injects faults into them.
type EtcdClient struct {
	// LeaderID is the leader at the time of the connection.
	LeaderID uint64
	manager  Manager
	endpoint string
}

// DialEtcd connects to the member in the static pod endpoint.
func DialEtcd(ctx context.Context, mgr Manager, endpoint string) (*EtcdClient, error) {
	connection := &EtcdClient{manager: mgr, endpoint: endpoint}
	status, err := connection.Status(ctx, endpoint)
	if err == nil {
		connection.LeaderID = status.Leader
	}
	return connection, err
}

func (c *EtcdClient) getMemberName() string { return strings.TrimPrefix(c.endpoint, "etcd-") }

// readCluster fails unless the connected member can serve requests.
func (c *EtcdClient) readCluster(ctx context.Context) (cluster etcdCluster, resourceVersion string, err error) {
	configMap := &corev1.ConfigMap{}
	if err := c.manager.GetAPIReader().Get(ctx, etcdKey, configMap); err != nil {
		return cluster, "", err
	}
	if cluster = decodeEtcd(configMap); !cluster.matchMember(c.getMemberName(), etcdMember.isRunningVoter) {
		err = fmt.Errorf("endpoint %s is not a running voter", c.endpoint)
	} else if !cluster.hasQuorum() {
		err = rpctypes.ErrNoLeader
	}
	return cluster, configMap.ResourceVersion, err
}

// updateCluster atomically applies update for the member id.
func (c *EtcdClient) updateCluster(ctx context.Context, id uint64, update func(*etcdCluster, etcdMember) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		cluster, resourceVersion, err := c.readCluster(ctx)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(cluster.Members, func(member etcdMember) bool { return member.getID() == id })
		if index < 0 {
			return rpctypes.ErrMemberNotFound
		}
		if err := update(&cluster, cluster.Members[index]); err != nil {
			return err
		}
		configMap := cluster.encode()
		configMap.ResourceVersion = resourceVersion
		return c.manager.GetClient().Update(ctx, configMap)
	})
}

// Close does nothing.
func (c *EtcdClient) Close() error { return nil }

// Endpoints returns the connected endpoint.
func (c *EtcdClient) Endpoints() []string { return []string{c.endpoint} }

// Status returns only the leader.
func (c *EtcdClient) Status(ctx context.Context, _ string) (*clientv3.StatusResponse, error) {
	cluster, _, err := c.readCluster(ctx)
	return &clientv3.StatusResponse{Leader: etcdMember{Name: cluster.Leader}.getID()}, err
}

// MemberList includes the stopped members.
func (c *EtcdClient) MemberList(ctx context.Context, _ ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	cluster, _, err := c.readCluster(ctx)
	response := &clientv3.MemberListResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: 1}}
	for _, member := range cluster.Members {
		listed := &etcdserverpb.Member{ID: member.getID(), IsLearner: member.IsLearner}
		if !member.IsLearner {
			listed.Name = member.Name
		}
		response.Members = append(response.Members, listed)
	}
	return response, err
}

// AlarmList returns the active alarms.
func (c *EtcdClient) AlarmList(ctx context.Context) (*clientv3.AlarmResponse, error) {
	cluster, _, err := c.readCluster(ctx)
	response := &clientv3.AlarmResponse{}
	for _, member := range cluster.Members {
		if member.HasAlarm {
			response.Alarms = append(response.Alarms, &etcdserverpb.AlarmMember{MemberID: member.getID(), Alarm: etcdserverpb.AlarmType_NOSPACE})
		}
	}
	return response, err
}

// MemberRemove rejects a removal that loses quorum, as with etcd's default --strict-reconfig-check.
func (c *EtcdClient) MemberRemove(ctx context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	return &clientv3.MemberRemoveResponse{}, c.updateCluster(ctx, id, func(cluster *etcdCluster, member etcdMember) error {
		if *cluster = cluster.withoutMember(member.Name); !cluster.hasQuorum() {
			return rpctypes.ErrUnhealthy
		}
		cluster.electLeader()
		return nil
	})
}

// MoveLeader requires a connection to the leader, and a running voter as id.
func (c *EtcdClient) MoveLeader(ctx context.Context, id uint64) (*clientv3.MoveLeaderResponse, error) {
	return &clientv3.MoveLeaderResponse{}, c.updateCluster(ctx, id, func(cluster *etcdCluster, member etcdMember) error {
		if cluster.Leader != c.getMemberName() {
			return rpctypes.ErrNotLeader
		} else if !member.isRunningVoter() {
			return rpctypes.ErrBadLeaderTransferee
		}
		cluster.Leader = member.Name
		return nil
	})
}
