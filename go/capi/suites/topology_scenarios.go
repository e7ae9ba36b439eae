package suites

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck/reconcilers"
)

func listTopologyScenarios(depth Depth) []topologyScenario {
	type (
		updates = []topologyUpdate
		rules   = []reconcilers.Rule
	)
	upgrade := upgradeTopology("v1.35.0", "v1.35.0")
	versions := setTopologyClassVersions("v1.34.1 v1.34.2 v1.35.0 v1.35.1 v1.36.0 v1.37.0 v1.37.1 v1.38.0 v1.38.1")
	twoSteps := upgradeTopology("v1.35.1 v1.36.0", "v1.36.0")
	fourSteps := upgradeTopology("v1.35.1 v1.36.0 v1.37.1 v1.38.0", "v1.37.1 v1.38.0")
	concurrency2 := annotateTopologyCluster(clusterv1.ClusterTopologyUpgradeConcurrencyAnnotation, "2")
	deferEntry := func(name string) topologyUpdate {
		return annotateTopologyEntry(name, clusterv1.ClusterTopologyDeferUpgradeAnnotation)
	}
	holdEntry := func(name string) topologyUpdate {
		return annotateTopologyEntry(name, clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation)
	}
	changeTemplates := func(names ...string) reconcilers.Edit {
		return editTopology("changes the ClusterClass's templates", setTopologyClassTemplates(names...))
	}
	allTemplates := changeTemplates("cluster-v2", "control-plane-v2", "deployment-v2", "pool-v2")
	scale := editTopology("scales everything", setTopologyReplicas(new(int32(3))))
	addDeployment, addPool := editTopology("adds a MachineDeployment", addTopologyWorkers("n", "")), editTopology("adds a MachinePool", addTopologyWorkers("", "n"))
	pause, unpause := editTopology("pauses the Cluster", setTopologyPaused(true)), editTopology("unpauses the Cluster", setTopologyPaused(false))
	// A Cluster that starts paused is created during the search.
	startPaused := setTopologyPaused(true)
	resume, again := rules{resumeDeferredWorkers}, rules{newSecondUpgradeRule("v1.35.0", "v1.36.0")}
	slow := topologyRollout{isControlPlaneSlow: true}
	threeSteps := upgradeTopology("v1.35.1 v1.36.0 v1.37.1", "v1.37.1")
	lostHooks, deletedTemplates := []string{hookOrder, converges}, []string{topologyReferencesExist, converges}

	if depth == Nightly {
		return []topologyScenario{
			{name: "mixed-workers", deployments: "a b c", pools: "p q", hooks: hooksBlocking, customize: updates{concurrency2}, edits: edits{upgrade}},
			{name: "gradual-concurrency-2", deployments: "a b c", customize: updates{concurrency2}, rollout: topologyRollout{isGradual: true}, edits: edits{upgrade}},
			{name: "defer-during-upgrade", deployments: "a b c", hooks: hooksSucceeding, edits: edits{upgrade, editTopology("holds the sequence", holdEntry("b"))}, rules: resume},
			{name: "chained-and-add", deployments: "a", hooks: hooksBlocking, customize: updates{versions}, edits: edits{fourSteps, addDeployment, addPool}},
			{name: "chained-and-templates", deployments: "a b", pools: "p", customize: updates{versions}, edits: edits{twoSteps, allTemplates}},
			{name: "chained-crashes", deployments: "a b", hooks: hooksSucceeding, customize: updates{versions}, rollout: slow, edits: edits{fourSteps}, faults: faults{Crashes: 2}},
			{name: "blocking-memory", deployments: "a", hooks: hooksBlocking, edits: edits{upgrade}, processMemory: true},
			{name: "api-errors-mixed-workers", deployments: "a", pools: "p", edits: edits{upgrade}, faults: faults{APIErrors: 1}},
			{name: "preemption-upgrade-twice", deployments: "a", hooks: hooksSucceeding, edits: edits{upgrade}, rules: again, preemptions: 1},
			{name: "preemptions-2", deployments: "a b", hooks: hooksSucceeding, edits: edits{upgrade}, preemptions: 2},

			{name: "error-loses-hooks", deployments: "a", hooks: hooksSucceeding, edits: edits{upgrade}, faults: faults{APIErrors: 1}, violates: lostHooks},
			{name: "control-plane-rotation-timeout", edits: edits{changeTemplates("control-plane-v2")}, faults: faults{APIErrors: 1}, violates: deletedTemplates},
			{name: "add-timeout-stale-cache", edits: edits{addDeployment}, faults: faults{APIErrors: 1, StaleCaches: 1}, violates: deletedTemplates},
			// Objects that were created before the Cluster referred to them are created again. A template is leaked.
			{name: "creation-crash", customize: updates{startPaused}, edits: edits{unpause}, faults: faults{Crashes: 1},
				violates: []string{topologyNoDuplicates, noNeedlessRotation, converges}},
		}
	}
	scenarios := []topologyScenario{
		{name: "upgrade", deployments: "a b c", hooks: hooksSucceeding, edits: edits{upgrade}},
		{name: "upgrade-gradual", deployments: "a b", hooks: hooksSucceeding, rollout: topologyRollout{isGradual: true}, edits: edits{upgrade}},
		{name: "upgrade-without-workers", hooks: hooksSucceeding, edits: edits{upgradeTopology("v1.35.0", "")}},
		{name: "upgrade-twice", deployments: "a", hooks: hooksSucceeding, edits: edits{upgrade}, rules: again},
		{name: "concurrency-2", deployments: "a b c", customize: updates{concurrency2}, rollout: topologyRollout{lastWorker: "a"}, edits: edits{upgrade}},
		{name: "pools", pools: "p q", hooks: hooksSucceeding, rollout: topologyRollout{isGradual: true}, edits: edits{upgrade}},
		{name: "pools-concurrency-2", pools: "p q r", customize: updates{concurrency2}, rollout: topologyRollout{lastWorker: "p"}, edits: edits{upgrade}},
		{name: "defer", deployments: "a b", hooks: hooksSucceeding, customize: updates{deferEntry("a")}, edits: edits{upgrade}, rules: resume},
		{name: "hold", deployments: "a b c", customize: updates{holdEntry("b")}, edits: edits{upgrade}, rules: resume},
		{name: "defer-and-hold-pools", pools: "p q r s", customize: updates{deferEntry("p"), holdEntry("r")}, edits: edits{upgrade}, rules: resume},

		{name: "patch-version", deployments: "a", customize: updates{versions}, edits: edits{upgradeTopology("v1.34.2", "v1.34.2")}},
		{name: "chained", deployments: "a b", pools: "p", customize: updates{versions, concurrency2}, edits: edits{fourSteps}},
		{name: "chained-deferred", deployments: "a b", customize: updates{versions, deferEntry("a")}, edits: edits{fourSteps}, rules: resume},
		{name: "chained-hooks", deployments: "a", hooks: hooksSucceeding, customize: updates{versions}, edits: edits{twoSteps}},
		{name: "chained-unregistered-hooks", deployments: "a", hooks: hooksUnregistered, customize: updates{versions}, edits: edits{fourSteps}},
		{name: "chained-by-extension", deployments: "a", hooks: hooksSucceeding, customize: updates{useTopologyPlanExtension},
			edits: edits{upgradeTopology("v1.35.0 v1.36.0", "v1.35.0 v1.36.0")}},
		{name: "chained-three-steps", deployments: "a", hooks: hooksSucceeding, customize: updates{versions}, rollout: slow, edits: edits{threeSteps}},

		{name: "blocking-hooks", deployments: "a", pools: "p", hooks: hooksBlocking, edits: edits{upgrade}},
		{name: "blocking-hooks-chained", deployments: "a", hooks: hooksBlocking, customize: updates{versions}, edits: edits{fourSteps}},
		{name: "blocking-annotation", deployments: "a", hooks: hooksSucceeding, edits: edits{
			combineEdits(editTopology("adds a before-upgrade annotation", annotateTopologyCluster(beforeUpgradeAnnotation, "")), upgrade),
			editTopology("removes the before-upgrade annotation", removeTopologyClusterAnnotation(beforeUpgradeAnnotation)),
		}},

		{name: "upgrade-and-scale", deployments: "a", pools: "p", edits: edits{upgrade, scale}},
		{name: "upgrade-and-add", deployments: "a", hooks: hooksBlocking, edits: edits{upgrade, addDeployment}},
		{name: "upgrade-and-add-pool", pools: "p", hooks: hooksBlocking, edits: edits{upgrade, addPool}},
		{name: "upgrade-and-remove", deployments: "a b", hooks: hooksSucceeding, customize: updates{useTopologyHealthChecks},
			edits: edits{upgrade, editTopology("removes a MachineDeployment", removeTopologyEntry("a"))}},
		{name: "upgrade-and-templates", deployments: "a", edits: edits{combineEdits(upgrade, allTemplates)}},
		{name: "remove-pool", pools: "p q", edits: edits{editTopology("removes a MachinePool", removeTopologyEntry("p"))}},

		{name: "rotation", deployments: "a b", pools: "p", edits: edits{allTemplates}},
		{name: "rotation-same-spec", deployments: "a", edits: edits{changeTemplates("deployment-alias")}},
		{name: "patches", deployments: "a b", customize: updates{useTopologyPatches}, edits: edits{combineEdits(upgrade, editTopology("changes a variable", changeTopologyVariable))}},
		{name: "propagation", deployments: "a", pools: "p", edits: edits{editTopology("sets the ClusterClass's fields", setTopologyClassFields)}},
		{name: "propagation-override", deployments: "a", pools: "p", customize: updates{setTopologyClassFields}, edits: edits{editTopology("overrides the fields", setTopologyEntryFields)}},
		{name: "propagation-removal", deployments: "a", pools: "p", customize: updates{setTopologyEntryFields}, edits: edits{editTopology("clears the fields", clearTopologyEntryFields)}},
		{name: "health-checks", deployments: "a b", customize: updates{useTopologyHealthChecks}, edits: edits{editTopology("disables health checks", setTopologyHealthChecks(false))}},
		{name: "drift", deployments: "a", edits: edits{scaleTopologyDeploymentsDirectly}},
		{name: "autoscaler", deployments: "a", customize: updates{setTopologyReplicas(nil)}, edits: edits{scaleTopologyDeploymentsDirectly, upgrade}},

		{name: "creation", deployments: "a", pools: "p", hooks: hooksBlocking, customize: updates{startPaused, useTopologyHealthChecks}, edits: edits{unpause}},
		{name: "pause", deployments: "a", hooks: hooksSucceeding, edits: edits{upgrade, pause, unpause}},
		{name: "pause-annotation", deployments: "a", edits: edits{
			editTopology("scales, and adds the paused annotation", setTopologyReplicas(new(int32(3))), annotateTopologyCluster(clusterv1.PausedAnnotation, "")),
			editTopology("removes the paused annotation", removeTopologyClusterAnnotation(clusterv1.PausedAnnotation)),
		}},
		{name: "deletion", deployments: "a", hooks: hooksBlocking, edits: edits{scale, deleteTopologyCluster}, faults: faults{APIErrors: 1}},
		{name: "deletion-unregistered-hooks", hooks: hooksUnregistered, edits: edits{deleteTopologyCluster}},

		{name: "api-errors", deployments: "a", hooks: hooksSucceeding, rollout: slow, edits: edits{upgrade}, faults: faults{APIErrors: 1}},
		{name: "crashes", deployments: "a b c", customize: updates{concurrency2}, edits: edits{upgrade}, faults: faults{Crashes: 1}},
		{name: "crashes-hooks", deployments: "a", hooks: hooksSucceeding, rollout: slow, edits: edits{upgrade}, faults: faults{Crashes: 1}},
		{name: "stale-caches", deployments: "a", edits: edits{upgrade}, faults: faults{StaleCaches: 1}},
		{name: "stale-caches-add", edits: edits{addDeployment}, faults: faults{StaleCaches: 1, Restarts: 1}},
		{name: "preemption", deployments: "a b", hooks: hooksSucceeding, edits: edits{upgrade}, preemptions: 1},

		// The write of upgrade-step reverts the step's pending hooks. The final patch restores them only if
		// they differ from those of the previous step.
		{name: "step-loses-hook", hooks: hooksSucceeding, customize: updates{versions}, edits: edits{upgradeTopology("v1.35.1 v1.36.0", "")}, violates: lostHooks},
		// The hooks become pending only after the control plane's write.
		{name: "crash-loses-hooks", deployments: "a", hooks: hooksSucceeding, edits: edits{upgrade}, faults: faults{Crashes: 1}, violates: lostHooks},
		// A reconcile reads the pending hooks but the previous control plane, and calls them with its version.
		// The hook blocks, because otherwise the step repeats for as long as the cache is stale.
		{name: "stale-control-plane", hooks: afterControlPlaneUpgrade, edits: edits{upgradeTopology("v1.35.0", "")}, faults: faults{StaleCaches: 1},
			violates: []string{expectedHooks}},
		// After a write that times out but takes effect, the cleanup deletes the templates that it refers to.
		{name: "rotation-timeout", deployments: "a", edits: edits{changeTemplates("deployment-v2")}, faults: faults{APIErrors: 1}, violates: deletedTemplates},
	}
	// The reconciler answers from its cache while a response blocks.
	for _, hook := range []hookMode{beforeClusterUpgrade, beforeControlPlaneUpgrade, afterControlPlaneUpgrade, beforeWorkersUpgrade, afterWorkersUpgrade, afterClusterUpgrade} {
		scenarios = append(scenarios, topologyScenario{name: "cached-" + string(hook), deployments: "a", hooks: hook, edits: edits{upgrade}, processMemory: true})
	}
	return append(scenarios,
		topologyScenario{name: "cached-" + beforeClusterCreate, hooks: beforeClusterCreate, customize: updates{startPaused}, edits: edits{unpause}, processMemory: true},
		topologyScenario{name: "cached-" + beforeClusterDelete, hooks: beforeClusterDelete, edits: edits{deleteTopologyCluster}, processMemory: true},
	)
}
