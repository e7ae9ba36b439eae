package suites

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	runtimecatalog "sigs.k8s.io/cluster-api/api/runtime/catalog"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcheck/reconcilers"
)

const (
	beforeClusterCreate          = "BeforeClusterCreate"
	afterControlPlaneInitialized = "AfterControlPlaneInitialized"
	beforeClusterUpgrade         = "BeforeClusterUpgrade"
	beforeControlPlaneUpgrade    = "BeforeControlPlaneUpgrade"
	afterControlPlaneUpgrade     = "AfterControlPlaneUpgrade"
	beforeWorkersUpgrade         = "BeforeWorkersUpgrade"
	afterWorkersUpgrade          = "AfterWorkersUpgrade"
	afterClusterUpgrade          = "AfterClusterUpgrade"
	beforeClusterDelete          = "BeforeClusterDelete"
)

// hookMode is the behaviour of the lifecycle hooks in a scenario. It is one of the constants, or the
// name of the only hook that blocks, which it does forever.
type hookMode string

const (
	// hooksDisabled turns the RuntimeSDK feature gate off.
	hooksDisabled hookMode = ""
	// hooksUnregistered has the gate, but no handler.
	hooksUnregistered hookMode = "unregistered"
	hooksSucceeding   hookMode = "succeeding"
	// hooksBlocking makes each call block until the environment releases it.
	hooksBlocking hookMode = "blocking"

	// hookModeLabel is on the Cluster and on the hook log.
	hookModeLabel = "rollcheck/hooks"
)

const (
	// hookLogName is the ConfigMap that maps each hookCall that was made to its state.
	hookLogName = "hook-calls"
	// hookRequestKey carries a call to handleHookRequest. It is never stored.
	hookRequestKey = "request"

	hookBlocked = "blocked"
	// hookReleased is a call that has blocked, and succeeds when it is repeated.
	hookReleased  = "released"
	hookSucceeded = "succeeded"
)

// hookCall is a hook and the versions in its request, if it has any.
type hookCall struct{ hook, from, to string }

func (call hookCall) String() string {
	return strings.Join(strings.Fields(call.hook+" "+call.from+" "+call.to), "_")
}

func hasHookHandlers(object client.Object) bool {
	mode := hookMode(object.GetLabels()[hookModeLabel])
	return mode != hooksDisabled && mode != hooksUnregistered
}

func getHookLog(view *reconcilers.View) *corev1.ConfigMap {
	return view.Get[*corev1.ConfigMap](Cluster.Namespace, hookLogName)
}

// LifecycleExtension has the methods of Cluster API's runtime client for an extension that serves
// the lifecycle hooks and upgrade plans. Each request is one API call through Manager, so the search
// interleaves and fails it like any other. Option is that client's CallExtensionOption.
type LifecycleExtension[Option any] struct{ Manager Manager }

// GetAllExtensions returns one extension for every hook, unless the scenario registers none.
func (LifecycleExtension[Option]) GetAllExtensions(_ context.Context, _ runtimecatalog.Hook, cluster client.Object) ([]string, error) {
	if !hasHookHandlers(cluster) {
		return nil, nil
	}
	return []string{"lifecycle"}, nil
}

// CallAllExtensions records a lifecycle hook's call, and returns whether it blocks in response.
func (extension LifecycleExtension[Option]) CallAllExtensions(
	ctx context.Context, hook runtimecatalog.Hook, cluster client.Object, request hooks.RequestObject, response hooks.ResponseObject,
) error {
	response.SetStatus(hooks.ResponseStatusSuccess)
	if !hasHookHandlers(cluster) {
		return nil
	}
	var versions struct{ FromKubernetesVersion, ToKubernetesVersion, KubernetesVersion string }
	encoded, err := json.Marshal(request)
	must(err)
	must(json.Unmarshal(encoded, &versions))
	call := hookCall{runtimecatalog.HookName(hook), versions.FromKubernetesVersion, versions.ToKubernetesVersion + versions.KubernetesVersion}

	log := &corev1.ConfigMap{Namespace: Cluster.Namespace, Name: hookLogName}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{%q:%q}}`, hookRequestKey, call))
	if err := extension.Manager.GetClient().Patch(ctx, log, patch); err != nil {
		return err
	}
	if log.Data[call.String()] == hookBlocked {
		// The reconciler caches a blocking response. Only the long one outlasts the time between reconciles.
		retrySeconds := int32(1)
		if isBlockedForever(log) {
			retrySeconds = 600
		}
		response.(hooks.RetryResponseObject).SetRetryAfterSeconds(retrySeconds)
	}
	return nil
}

// CallExtension answers GenerateUpgradePlan with the remaining steps of the scenario's plan.
func (extension LifecycleExtension[Option]) CallExtension(
	ctx context.Context, hook runtimecatalog.Hook, _ client.Object, _ string, request hooks.RequestObject, response hooks.ResponseObject, _ ...Option,
) error {
	planRequest, ok := request.(*hooks.GenerateUpgradePlanRequest)
	if !ok {
		return fmt.Errorf("the lifecycle extension does not implement %s", runtimecatalog.HookName(hook))
	}
	stored := &corev1.ConfigMap{}
	if err := extension.Manager.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: Cluster.Namespace, Name: topologyPlanName}, stored); err != nil {
		return err
	}
	plan, planResponse := parseTopologyPlan(stored), response.(*hooks.GenerateUpgradePlanResponse)
	for _, version := range listStepsAfter(plan.controlPlane, planRequest.FromControlPlaneKubernetesVersion) {
		planResponse.ControlPlaneUpgrades = append(planResponse.ControlPlaneUpgrades, hooks.UpgradeStep{Version: version})
	}
	for _, version := range listStepsAfter(plan.workers, planRequest.FromWorkersKubernetesVersion) {
		planResponse.WorkersUpgrades = append(planResponse.WorkersUpgrades, hooks.UpgradeStep{Version: version})
	}
	response.SetStatus(hooks.ResponseStatusSuccess)
	return nil
}

// handleHookRequest is the extension's handler. As a mutator, it is atomic with the request.
func handleHookRequest(log *corev1.ConfigMap) {
	call, isRequest := log.Data[hookRequestKey]
	if !isRequest {
		return
	}
	delete(log.Data, hookRequestKey)
	log.ManagedFields = nil
	hook, _, _ := strings.Cut(call, "_")
	mode := hookMode(log.Labels[hookModeLabel])
	canBlock := mode == hookMode(hook) || mode == hooksBlocking && hook != afterControlPlaneInitialized
	if state := log.Data[call]; state == hookBlocked || state == "" && canBlock {
		log.Data[call] = hookBlocked
	} else {
		log.Data[call] = hookSucceeded
	}
}

func isBlockedForever(log *corev1.ConfigMap) bool {
	return hookMode(log.Labels[hookModeLabel]) != hooksBlocking && slices.Contains(slices.Collect(maps.Values(log.Data)), hookBlocked)
}

// releaseBlockedHook causes no event that the reconciler watches, so it has to requeue.
func releaseBlockedHook(_ *reconcilers.Editor, log *corev1.ConfigMap) {
	for _, call := range slices.Sorted(maps.Keys(log.Data)) {
		if log.Data[call] == hookBlocked && !isBlockedForever(log) {
			log.Data[call] = hookReleased
			return
		}
	}
}
