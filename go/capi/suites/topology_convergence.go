package suites

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"rollcheck/reconcilers"
)

// checkTopologyConverged accepts a Cluster that the user or a hook has stopped. It makes the cheap
// checks first, because most states fail one of them.
func checkTopologyConverged(view *reconcilers.View) error {
	cluster := getTopologyCluster(view)
	_, needsApproval := cluster.Annotations[beforeUpgradeAnnotation]
	if needsApproval || isTopologyPaused(cluster) || isBlockedForever(getHookLog(view)) {
		return nil
	}
	if isDeleting(cluster) {
		if !isOkToDelete(cluster) {
			return errors.New("the Cluster is not marked as ok to delete")
		}
		return nil
	}
	for _, check := range []func(*reconcilers.View, *clusterv1.Cluster) error{checkTopologyUpgraded, checkTopologyMembers, checkTopologyLeaks} {
		if err := check(view, cluster); err != nil {
			return err
		}
	}
	return nil
}

func checkTopologyUpgraded(view *reconcilers.View, cluster *clusterv1.Cluster) error {
	if err := checkTopologyVersion(view, listTopologyMembers(view), cluster.Spec.Topology.Version); err != nil {
		return err
	}
	for _, annotation := range []string{runtimev1.PendingHooksAnnotation, clusterv1.ClusterTopologyUpgradeStepAnnotation} {
		if value := cluster.Annotations[annotation]; value != "" {
			return fmt.Errorf("the Cluster still has the annotation %s: %s", annotation, value)
		}
	}
	if !isTopologyReconciled(cluster) {
		return errors.New("TopologyReconciled is not true for the Cluster's generation")
	}
	if len(getOrZero(cluster.Status.ControlPlane).UpgradePlan)+len(getOrZero(cluster.Status.Workers).UpgradePlan) > 0 {
		return errors.New("the Cluster's status still has an upgrade plan")
	}
	states := getHookLog(view).Data
	for _, call := range listExpectedHookCalls(view) {
		if states[call.String()] != hookSucceeded {
			return fmt.Errorf("the call %s has not succeeded", call)
		}
	}
	return nil
}

func checkTopologyMembers(view *reconcilers.View, cluster *clusterv1.Cluster) error {
	for _, desired := range listDesiredMembers(view, cluster) {
		if desired.member == nil || isDeleting(desired.member.object) {
			return fmt.Errorf("%s does not exist", desired.name)
		}
		if err := cmp.Or(desired.checkFields(), desired.checkTemplates(view, cluster), desired.checkHealthCheck(view)); err != nil {
			return fmt.Errorf("%s: %w", desired.name, err)
		}
	}
	class := getTopologyClass(view).Spec
	for _, expected := range []struct {
		reference topologyReference
		image     string
	}{{cluster.Spec.InfrastructureRef, class.Infrastructure.TemplateRef.Name}, {cluster.Spec.ControlPlaneRef, class.ControlPlane.TemplateRef.Name}} {
		object := getTopologyObject(view, expected.reference)
		if object == nil {
			return errors.New("the Cluster does not refer to an infrastructure cluster and a control plane that exist")
		}
		if err := compareTopologyValue("spec.image of "+object.GetKind(), topologyFields(object.Object).getValue("spec.image"), expected.image); err != nil {
			return err
		}
	}
	return nil
}

func checkTopologyLeaks(view *reconcilers.View, cluster *clusterv1.Cluster) error {
	members := listTopologyMembers(view)
	for _, member := range members {
		if member.isWorker() && member.findEntry(cluster) == nil {
			return fmt.Errorf("%s is not in the topology", member)
		}
	}
	if leaked := listUnreferencedTopologyObjects(view); len(leaked) > 0 {
		return fmt.Errorf("nothing refers to %v", leaked)
	}
	for _, healthCheck := range view.List[*clusterv1.MachineHealthCheck]() {
		if !slices.ContainsFunc(members, func(member *topologyMember) bool { return member.object.GetName() == healthCheck.Name }) {
			return fmt.Errorf("MachineHealthCheck %s is leaked: its target does not exist", healthCheck.Name)
		}
	}
	if shim := view.First[*corev1.Secret](); shim != nil {
		return fmt.Errorf("the temporary owner Secret %s still exists", shim.Name)
	}
	return nil
}
