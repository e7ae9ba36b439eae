package suites

import (
	"encoding/json"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

// etcdKey is the ConfigMap that stores the etcdCluster.
var etcdKey = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "etcd"}

// etcdCluster is the actual state of etcd, of which a client observes only a part.
type etcdCluster struct {
	// Members are in the order in which they were added.
	Members []etcdMember
	// Leader is the name of a member.
	Leader string
}

type etcdMember struct {
	// Name is that of the Machine and its Node. etcd does not report it for a learner, which has not
	// started yet.
	Name      string `json:"name"`
	IsLearner bool   `json:"learner,omitzero"`
	IsStopped bool   `json:"stopped,omitzero"`
	HasAlarm  bool   `json:"alarm,omitzero"`
}

func (member etcdMember) getID() uint64 { return uint64(crc32.ChecksumIEEE([]byte(member.Name))) }

func (member etcdMember) isRunningVoter() bool { return !member.IsLearner && !member.IsStopped }

func (member etcdMember) isHealthy() bool { return member.isRunningVoter() && !member.HasAlarm }

func decodeEtcd(configMap *corev1.ConfigMap) (cluster etcdCluster) {
	must(json.Unmarshal([]byte(configMap.Data["members"]), &cluster.Members))
	cluster.Leader = configMap.Data["leader"]
	return cluster
}

func (cluster etcdCluster) encode() *corev1.ConfigMap {
	members, err := json.Marshal(cluster.Members)
	must(err)
	return &corev1.ConfigMap{
		Namespace: etcdKey.Namespace, Name: etcdKey.Name, Data: map[string]string{"members": string(members), "leader": cluster.Leader},
	}
}

func readEtcd(view *reconcilers.View) etcdCluster {
	return decodeEtcd(view.Get[*corev1.ConfigMap](etcdKey.Namespace, etcdKey.Name))
}

// updateEtcdMember applies update to the member name, if it exists, and replaces a stopped leader.
func updateEtcdMember(editor *reconcilers.Editor, name string, update func(*etcdMember)) {
	cluster := readEtcd(editor.View)
	if member := cluster.findMember(name); member != nil {
		update(member)
		cluster.electLeader()
		editor.Update(cluster.encode())
	}
}

// findMember returns nil if there is no such member.
func (cluster etcdCluster) findMember(name string) *etcdMember {
	if index := slices.IndexFunc(cluster.Members, func(member etcdMember) bool { return member.Name == name }); index >= 0 {
		return &cluster.Members[index]
	}
	return nil
}

// matchMember reports whether the member name exists and satisfies predicate.
func (cluster etcdCluster) matchMember(name string, predicate func(etcdMember) bool) bool {
	member := cluster.findMember(name)
	return member != nil && predicate(*member)
}

func (cluster etcdCluster) withoutMember(name string) etcdCluster {
	cluster.Members = slices.DeleteFunc(slices.Clone(cluster.Members), func(member etcdMember) bool { return member.Name == name })
	return cluster
}

// hasMajority reports whether more than half of the voters satisfy predicate.
func (cluster etcdCluster) hasMajority(predicate func(etcdMember) bool) bool {
	voterCount, matchCount := 0, 0
	for _, member := range cluster.Members {
		if !member.IsLearner {
			voterCount++
			if predicate(member) {
				matchCount++
			}
		}
	}
	return 2*matchCount > voterCount
}

func (cluster etcdCluster) hasQuorum() bool { return cluster.hasMajority(etcdMember.isRunningVoter) }

// survivesStop reports whether the cluster has quorum after the member name stops and stays listed.
func (cluster etcdCluster) survivesStop(name string) bool {
	return cluster.hasMajority(func(member etcdMember) bool { return member.isRunningVoter() && member.Name != name })
}

// electLeader replaces a leader that is not running with the newest voter that is.
func (cluster *etcdCluster) electLeader() {
	if cluster.matchMember(cluster.Leader, etcdMember.isRunningVoter) {
		return
	}
	cluster.Leader = ""
	for _, member := range cluster.Members {
		if member.isRunningVoter() {
			cluster.Leader = member.Name
		}
	}
}
