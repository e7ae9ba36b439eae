package reconcilers

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Check fails unless exactly the properties in Violates are violated. Most defects appear twice: with
// the fault that exposes them, and without it.
func TestSearchFindsExactlyTheExpectedViolations(t *testing.T) {
	atomic, twoEdits := new(0), []Edit{setImage("v2"), setImage("v3")}
	for _, test := range []struct {
		name, bug string
		scenario  Scenario
	}{
		{"correct", "", Scenario{Replicas: 2, Faults: Faults{APIErrors: 1, Crashes: 1, Restarts: 1, Failures: 1}}},
		{"map-order", "reads-in-map-order", Scenario{Faults: Faults{APIErrors: 1}}},
		{"availability", "deletes-early", Scenario{Violates: []string{AvailabilityFloor}}},
		{"panic", "panics", Scenario{Violates: []string{NoPanic, Converges}}},
		{"lost-wake-up", "does-not-watch-pods", Scenario{Violates: []string{Converges}}},
		{"lost-wake-up-idle-first", "does-not-watch-pods", Scenario{IdleFirst: true, Violates: []string{Converges}}},
		{"hot-loop", "flips-status", Scenario{Preemptions: atomic, Violates: []string{Converges}}},
		{"endless-retry", "always-fails", Scenario{Violates: []string{Converges}}},
		{"stale-cache", "", Scenario{Faults: Faults{StaleCaches: 1, APIErrors: 1}, Preemptions: atomic, Violates: []string{SurgeBound, Converges}}},
		{"list-error", "ignores-list-error", Scenario{Faults: Faults{APIErrors: 1}, Violates: []string{SurgeBound, Converges}}},
		{"no-list-error", "ignores-list-error", Scenario{}},
		{"conflict", "drops-conflict", Scenario{Faults: Faults{Conflicts: 1}, Violates: []string{Converges}}},
		{"crash", "marks-before-work", Scenario{Faults: Faults{Crashes: 1}, Preemptions: atomic, Violates: []string{Converges}}},
		{"no-crash", "marks-before-work", Scenario{Faults: Faults{Restarts: 1}, Preemptions: atomic}},
		{"timer-and-requeue", "waits-with-requeue", Scenario{Faults: Faults{Timers: 1}}},
		{"timer-without-requeue", "waits-without-requeue", Scenario{Faults: Faults{Timers: 1}, Violates: []string{Converges}}},
		{"memory", "caches-template", Scenario{Edits: twoEdits, Preemptions: atomic, ProcessMemory: true, Violates: []string{Converges}}},
		{"no-memory", "caches-template", Scenario{Edits: twoEdits, Preemptions: atomic}},
	} {
		t.Run(test.name, func(t *testing.T) { newRolloutSuite(test.bug, test.scenario).Check(t, "--engine=both") })
	}
}

func TestPreemptionExposesWriteAfterEdit(t *testing.T) {
	createsCurrentImage := NewWriteInvariant("creates-current-image", "", func(view *View, before, after *corev1.Pod) error {
		if before == nil && after.Labels[imageLabel] != view.First[*appsv1.Deployment]().Spec.Template.Spec.Containers[0].Image {
			return errors.New("created a pod with an outdated image")
		}
		return nil
	})
	violated := []string{"creates-current-image"}
	for name, scenario := range map[string]Scenario{
		"none": {Preemptions: new(0)}, "one": {Preemptions: new(1), Violates: violated}, "unlimited": {Violates: violated},
	} {
		scenario.Edits = []Edit{setImage("v2"), setImage("v3")}
		suite := newRolloutSuite("", scenario)
		suite.Invariants = []Invariant{createsCurrentImage}
		t.Run(name, func(t *testing.T) { suite.Check(t, "--set=memoization=false") })
	}
}

func TestStateInvariantAndConstantKinds(t *testing.T) {
	suite := newRolloutSuite("", Scenario{Violates: []string{"one-pod", ConstantsUnchanged}})
	suite.ConstantKinds = []string{"Deployment"}
	suite.Invariants = []Invariant{
		NewInvariant("three-pods", "", func(view *View) error { return checkPodCount(view, 3) }),
		NewInvariant("one-pod", "", func(view *View) error { return checkPodCount(view, 1) }),
	}
	suite.Check(t)
}

func checkPodCount(view *View, maximum int) error {
	if len(view.List[*corev1.Pod]()) > maximum {
		return errors.New("too many pods")
	}
	return nil
}

func TestSimulateFindsViolationPastExhaustiveSize(t *testing.T) {
	scenario := Scenario{Replicas: 12, Faults: Faults{APIErrors: 1}, Violates: []string{SurgeBound, Converges}}
	newRolloutSuite("ignores-list-error", scenario).Simulate(t, "--runs=10")
}

func FuzzCorrectRollout(f *testing.F) {
	newRolloutSuite("", Scenario{Replicas: 3, Faults: Faults{APIErrors: 2, Crashes: 1, Restarts: 1, Failures: 1}}).Fuzz(f)
}

func TestFuzzedScheduleInjectsFaultsWithinBudget(t *testing.T) {
	for budget, expectsViolation := range []bool{false, true} {
		suite, isViolated := newRolloutSuite("ignores-list-error", Scenario{Faults: Faults{APIErrors: budget}}), false
		for choice := range byte(8) {
			must(runInBubble(t, func() {
				_, violations := runFuzzedSchedule(&suite, &suite.Scenarios[0], []byte{0, 0, 0, 0, choice, 1, 0, 0})
				isViolated = isViolated || len(violations) > 0
			}))
		}
		if isViolated != expectsViolation {
			t.Errorf("with APIErrors %d: violated is %t, expected %t", budget, isViolated, expectsViolation)
		}
	}
}
