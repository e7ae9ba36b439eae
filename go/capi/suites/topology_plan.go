package suites

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"rollcheck/reconcilers"
)

// topologyPlanName is the ConfigMap that stores the topologyPlan.
const topologyPlanName = "expected-plan"

// topologyPlan has the versions that a scenario expects in order, each list from the initial
// version. The scenario states them, so that they do not depend on the planner under test.
type topologyPlan struct{ targets, controlPlane, workers []string }

func parseTopologyPlan(stored *corev1.ConfigMap) topologyPlan {
	parse := func(key string) []string { return strings.Fields(initialVersion + " " + stored.Data[key]) }
	return topologyPlan{parse("targets"), parse("controlPlane"), parse("workers")}
}

func getTopologyPlan(view *reconcilers.View) topologyPlan {
	return parseTopologyPlan(view.Get[*corev1.ConfigMap](Cluster.Namespace, topologyPlanName))
}

// upgradeTopology sets the Cluster's version to the last of controlPlaneSteps. Both arguments are
// the expected versions, separated by spaces.
func upgradeTopology(controlPlaneSteps, workerSteps string) reconcilers.Edit {
	steps := strings.Fields(controlPlaneSteps)
	target := steps[len(steps)-1]
	return reconcilers.Edit{Name: "sets the version to " + target, Apply: func(editor *reconcilers.Editor) {
		stored := editor.Get[*corev1.ConfigMap](Cluster.Namespace, topologyPlanName)
		stored.Data = map[string]string{
			"targets":      stored.Data["targets"] + " " + target,
			"controlPlane": stored.Data["controlPlane"] + " " + controlPlaneSteps,
			"workers":      stored.Data["workers"] + " " + workerSteps,
		}
		editor.Update(stored)
		cluster := getTopologyCluster(editor.View)
		cluster.Spec.Topology.Version = target
		editor.Update(cluster)
	}}
}

// listStepsAfter returns the versions that follow current in steps, or none if steps lacks it.
func listStepsAfter(steps []string, current string) []string {
	if index := slices.Index(steps, current); index >= 0 {
		return steps[index+1:]
	}
	return nil
}

// getStepBefore returns "" if no version precedes current in steps.
func getStepBefore(steps []string, current string) string {
	if index := slices.Index(steps, current); index > 0 {
		return steps[index-1]
	}
	return ""
}

func isOlderStep(a, b string) bool { return version.MustParse(a).LessThan(version.MustParse(b)) }

func countMinorSteps(from, to string) int {
	return int(version.MustParse(to).Minor()) - int(version.MustParse(from).Minor())
}

// listHookCalls returns the calls that the Cluster's creation and upgrades need, in order.
func (plan topologyPlan) listHookCalls() []hookCall {
	calls := []hookCall{{hook: beforeClusterCreate}, {hook: afterControlPlaneInitialized}}
	for index, to := range plan.controlPlane[1:] {
		from := plan.controlPlane[index]
		if targets := listStepsAfter(plan.targets, from); len(targets) > 0 {
			calls = append(calls, hookCall{beforeClusterUpgrade, from, targets[0]})
		}
		calls = append(calls, hookCall{beforeControlPlaneUpgrade, from, to}, hookCall{afterControlPlaneUpgrade, "", to})
		if workersFrom := getStepBefore(plan.workers, to); workersFrom != "" {
			calls = append(calls, hookCall{beforeWorkersUpgrade, workersFrom, to}, hookCall{afterWorkersUpgrade, "", to})
		}
		if slices.Contains(plan.targets, to) {
			calls = append(calls, hookCall{afterClusterUpgrade, "", to})
		}
	}
	return calls
}
