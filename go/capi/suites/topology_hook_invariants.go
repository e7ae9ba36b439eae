package suites

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	expectedHooks = "expected-hooks"
	hookOrder     = "hook-order"

	beforeUpgradeAnnotation = clusterv1.BeforeClusterUpgradeHookAnnotationPrefix + "/approval"
)

var topologyHookInvariants = []reconcilers.Invariant{
	reconcilers.NewAnyWriteInvariant(expectedHooks, "each hook call, with its versions, is one that the upgrade plan has", checkHookExpected),
	reconcilers.NewAnyWriteInvariant(hookOrder, "each hook is called before the hooks and writes that follow it", checkHookOrder),
	reconcilers.NewAnyWriteInvariant("blocking-hook-blocks", "nothing that follows a hook happens until that hook has stopped blocking", checkHookBlocks),
	reconcilers.NewAnyWriteInvariant("no-premature-hook", "a hook is called only when the step before it is complete", checkHookTiming),
}

// findHookRequest returns the call whose state a write to the hook log changes, or "".
func findHookRequest(before, after client.Object) string {
	if log, ok := after.(*corev1.ConfigMap); ok && log.Name == hookLogName {
		for call, state := range log.Data {
			if before.(*corev1.ConfigMap).Data[call] != state {
				return call
			}
		}
	}
	return ""
}

// listExpectedHookCalls has no calls in a scenario without handlers.
func listExpectedHookCalls(view *reconcilers.View) []hookCall {
	if !hasHookHandlers(getHookLog(view)) {
		return nil
	}
	return getTopologyPlan(view).listHookCalls()
}

// listPrecedingHookCalls returns the calls that must have succeeded before a write or a hook call.
func listPrecedingHookCalls(view *reconcilers.View, before, after client.Object) []hookCall {
	calls := listExpectedHookCalls(view)
	if len(calls) == 0 {
		return nil
	}
	if request := findHookRequest(before, after); request != "" {
		return calls[:max(slices.IndexFunc(calls, func(call hookCall) bool { return call.String() == request }), 0)]
	}
	if cluster, ok := after.(*clusterv1.Cluster); ok && isOkToDelete(cluster) {
		return []hookCall{{hook: beforeClusterDelete}}
	}
	previous, member := newTopologyMember(before), newTopologyMember(after)
	if member != nil && (previous == nil || previous.version != member.version) {
		hooks := []string{beforeControlPlaneUpgrade}
		if member.isWorker() {
			hooks = []string{beforeWorkersUpgrade, afterControlPlaneUpgrade}
		}
		for _, hook := range hooks {
			if index := slices.IndexFunc(calls, func(call hookCall) bool { return call.hook == hook && call.to == member.version }); index >= 0 {
				return calls[:index+1]
			}
		}
	}
	if _, isProviderObject := after.(*unstructured.Unstructured); before == nil && (isProviderObject || member != nil) {
		return []hookCall{{hook: beforeClusterCreate}}
	}
	return nil
}

func isHookPending(cluster *clusterv1.Cluster, hook string) bool {
	return slices.Contains(strings.Split(cluster.Annotations[runtimev1.PendingHooksAnnotation], ","), hook)
}

func isOkToDelete(cluster *clusterv1.Cluster) bool {
	_, isSet := cluster.Annotations[runtimev1.OkToDeleteAnnotation]
	return isSet
}

func describeTopologyWrite(before, after client.Object) string {
	if request := findHookRequest(before, after); request != "" {
		return "the call " + request
	}
	if after == nil {
		after = before
	}
	return fmt.Sprintf("the write to %s %s", after.GetObjectKind().GroupVersionKind().Kind, after.GetName())
}

func checkHookExpected(view *reconcilers.View, before, after client.Object) error {
	request := findHookRequest(before, after)
	if request == "" || request == beforeClusterDelete {
		return nil
	}
	if calls := listExpectedHookCalls(view); !slices.ContainsFunc(calls, func(call hookCall) bool { return call.String() == request }) {
		return fmt.Errorf("the call %s is not one of %v", request, calls)
	}
	return nil
}

func checkHookOrder(view *reconcilers.View, before, after client.Object) error {
	states := getHookLog(view).Data
	for _, call := range listPrecedingHookCalls(view, before, after) {
		if states[call.String()] == "" {
			return fmt.Errorf("%s occurs before the call %s", describeTopologyWrite(before, after), call)
		}
	}
	return nil
}

func checkHookBlocks(view *reconcilers.View, before, after client.Object) error {
	states := getHookLog(view).Data
	for _, call := range listPrecedingHookCalls(view, before, after) {
		if state := states[call.String()]; state == hookBlocked || state == hookReleased {
			return fmt.Errorf("%s occurs while the last response to %s blocks", describeTopologyWrite(before, after), call)
		}
	}
	// Scenarios add the annotation only together with the new version.
	previous, member := newTopologyMember(before), newTopologyMember(after)
	if findHookRequest(before, after) != "" || previous != nil && member != nil && previous.version != member.version {
		if _, isSet := getTopologyCluster(view).Annotations[beforeUpgradeAnnotation]; isSet {
			return fmt.Errorf("%s occurs while the Cluster has the annotation %s", describeTopologyWrite(before, after), beforeUpgradeAnnotation)
		}
	}
	return nil
}

func checkHookTiming(view *reconcilers.View, before, after client.Object) error {
	request := findHookRequest(before, after)
	if request == "" {
		return nil
	}
	for _, call := range append(listExpectedHookCalls(view), hookCall{hook: beforeClusterDelete}) {
		if call.String() != request {
			continue
		}
		if err := checkHookPrecondition(view, call); err != nil {
			return fmt.Errorf("%s is called, but %w", request, err)
		}
	}
	return nil
}

func checkHookPrecondition(view *reconcilers.View, call hookCall) error {
	controlPlane := getTopologyControlPlane(view)
	switch {
	case call.hook == beforeClusterCreate:
		return nil
	case call.hook == beforeClusterDelete:
		if !isDeleting(getTopologyCluster(view)) {
			return errors.New("the Cluster is not being deleted")
		}
		return nil
	case controlPlane == nil || len(controlPlane.listRunningVersions(view)) == 0:
		return errors.New("the control plane is not initialized")
	}
	switch call.hook {
	case beforeClusterUpgrade, beforeControlPlaneUpgrade:
		return checkTopologyVersion(view, []*topologyMember{controlPlane}, call.from)
	case afterControlPlaneUpgrade, beforeWorkersUpgrade:
		return checkTopologyVersion(view, []*topologyMember{controlPlane}, call.to)
	case afterWorkersUpgrade, afterClusterUpgrade:
		return checkTopologyVersion(view, listTopologyMembers(view), call.to)
	}
	return nil
}
