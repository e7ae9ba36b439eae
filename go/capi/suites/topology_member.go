package suites

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	topologyDeploymentKind = "MachineDeployment"
	topologyPoolKind       = "MachinePool"
)

type topologyReference = clusterv1.ContractVersionedObjectReference

// topologyMember is the control plane or a worker, which is a MachineDeployment or a MachinePool.
type topologyMember struct {
	object client.Object
	kind   string
	// entryName is a worker's name in the topology.
	entryName string
	version   string
	spec      any
	// references are the provider objects or templates that spec refers to.
	references []topologyReference
}

// newTopologyMember returns nil if object is nil or of another kind.
func newTopologyMember(object client.Object) *topologyMember {
	switch typed := object.(type) {
	case *clusterv1.MachineDeployment:
		name, machine := typed.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel], typed.Spec.Template.Spec
		return &topologyMember{object, topologyDeploymentKind, name, machine.Version, typed.Spec, listMachineSpecReferences(machine)}
	case *clusterv1.MachinePool:
		name, machine := typed.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel], typed.Spec.Template.Spec
		return &topologyMember{object, topologyPoolKind, name, machine.Version, typed.Spec, listMachineSpecReferences(machine)}
	case *unstructured.Unstructured:
		if typed.GetKind() != controlPlaneKind {
			return nil
		}
		version, _, _ := unstructured.NestedString(typed.Object, "spec", "version")
		name, _, _ := unstructured.NestedString(typed.Object, "spec", "machineTemplate", "spec", "infrastructureRef", "name")
		references := []topologyReference{newProviderReference(infraMachineKind+templateSuffix, name)}
		return &topologyMember{object, controlPlaneKind, "", version, typed.Object["spec"], references}
	}
	return nil
}

func listMachineSpecReferences(spec clusterv1.MachineSpec) []topologyReference {
	return []topologyReference{spec.InfrastructureRef, spec.Bootstrap.ConfigRef}
}

func getTopologyCluster(view *reconcilers.View) *clusterv1.Cluster {
	return view.Get[*clusterv1.Cluster](Cluster.Namespace, Cluster.Name)
}

func getTopologyObject(view *reconcilers.View, reference topologyReference) *unstructured.Unstructured {
	if !reference.IsDefined() {
		return nil
	}
	return view.GetUnstructured(reference.Kind, Cluster.Namespace, reference.Name)
}

// getTopologyControlPlane returns nil if there is no control plane.
func getTopologyControlPlane(view *reconcilers.View) *topologyMember {
	for _, object := range view.ListUnstructured(controlPlaneKind) {
		return newTopologyMember(object)
	}
	return nil
}

func listTopologyWorkers(view *reconcilers.View) (workers []*topologyMember) {
	for _, deployment := range view.List[*clusterv1.MachineDeployment]() {
		workers = append(workers, newTopologyMember(deployment))
	}
	for _, pool := range view.List[*clusterv1.MachinePool]() {
		workers = append(workers, newTopologyMember(pool))
	}
	return workers
}

func listTopologyMembers(view *reconcilers.View) (members []*topologyMember) {
	if controlPlane := getTopologyControlPlane(view); controlPlane != nil {
		members = append(members, controlPlane)
	}
	return append(members, listTopologyWorkers(view)...)
}

func (member *topologyMember) String() string { return member.kind + " " + member.object.GetName() }

func (member *topologyMember) isWorker() bool {
	return member != nil && member.kind != controlPlaneKind
}

// listRunningVersions is empty for a member that is not provisioned.
func (member *topologyMember) listRunningVersions(view *reconcilers.View) (versions []string) {
	switch object := member.object.(type) {
	case *clusterv1.MachineDeployment:
		for _, machine := range view.ListOwned[*clusterv1.Machine](object) {
			versions = append(versions, machine.Spec.Version, machine.Status.NodeInfo.KubeletVersion)
		}
	case *clusterv1.MachinePool:
		for _, reference := range object.Status.NodeRefs {
			if node := view.Get[*corev1.Node]("", reference.Name); node != nil {
				versions = append(versions, node.Status.NodeInfo.KubeletVersion)
			}
		}
	case *unstructured.Unstructured:
		if version, isSet, _ := unstructured.NestedString(object.Object, "status", "version"); isSet {
			versions = append(versions, version)
		}
	}
	return versions
}

func (member *topologyMember) isUpgrading(view *reconcilers.View) bool {
	return slices.ContainsFunc(member.listRunningVersions(view), func(version string) bool { return version != member.version })
}

// hasCompleted returns whether version is in the spec, and no other version runs.
func (member *topologyMember) hasCompleted(view *reconcilers.View, version string) bool {
	return member.version == version && !member.isUpgrading(view)
}

// topologyEntry is one worker of the Cluster's topology.
type topologyEntry struct {
	kind, name string
	// isDeferred is true under defer-upgrade, or hold-upgrade-sequence on this or an earlier entry.
	isDeferred bool
	// content points to the MachineDeploymentTopology or MachinePoolTopology.
	content  any
	metadata *clusterv1.ObjectMeta
}

// listTopologyEntries returns the entries in order. They point into cluster.
func listTopologyEntries(cluster *clusterv1.Cluster) (entries []topologyEntry) {
	isHeld := map[string]bool{}
	add := func(kind, name string, content any, metadata *clusterv1.ObjectMeta) {
		_, hasHold := metadata.Annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]
		_, hasDefer := metadata.Annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]
		isHeld[kind] = isHeld[kind] || hasHold
		entries = append(entries, topologyEntry{kind, name, hasDefer || isHeld[kind], content, metadata})
	}
	workers := cluster.Spec.Topology.Workers
	for index := range workers.MachineDeployments {
		entry := &workers.MachineDeployments[index]
		add(topologyDeploymentKind, entry.Name, entry, &entry.Metadata)
	}
	for index := range workers.MachinePools {
		entry := &workers.MachinePools[index]
		add(topologyPoolKind, entry.Name, entry, &entry.Metadata)
	}
	return entries
}

func (entry topologyEntry) matches(worker *topologyMember) bool {
	return entry.kind == worker.kind && entry.name == worker.entryName
}

// findWorker returns nil if workers has none for entry.
func (entry topologyEntry) findWorker(workers []*topologyMember) *topologyMember {
	if index := slices.IndexFunc(workers, entry.matches); index >= 0 {
		return workers[index]
	}
	return nil
}

// findEntry returns nil if member is not a worker of the topology.
func (member *topologyMember) findEntry(cluster *clusterv1.Cluster) *topologyEntry {
	for _, entry := range listTopologyEntries(cluster) {
		if entry.matches(member) {
			return &entry
		}
	}
	return nil
}
