package reconcilers

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	fuzzSeedLength = 256
	// maxSkippedCalls bounds the position in a reconcile at which the fuzzer interrupts it.
	maxSkippedCalls = 64
)

// Fuzz lets `go test -fuzz` choose the scenario and the schedule, guided by the coverage of the
// reconcilers. The objects have real metadata, and each reconciler is kept until a restart. An input
// fails if it violates a property that is not in the scenario's Violates.
func (suite Suite) Fuzz(f *testing.F) {
	log.SetLogger(logr.Discard())
	if err := catchPanic(Suites{suite}.validate); err != nil {
		f.Fatal(err)
	}
	for index := range suite.Scenarios {
		seed := make([]byte, fuzzSeedLength)
		_, _ = rand.NewChaCha8([32]byte{byte(index)}).Read(seed)
		f.Add(uint(index), seed)
	}
	f.Fuzz(func(t *testing.T, scenarioIndex uint, choices []byte) {
		scenario := &suite.Scenarios[scenarioIndex%uint(len(suite.Scenarios))]
		var steps []Step
		var violations []violation
		if err := runInBubble(t, func() { steps, violations = runFuzzedSchedule(&suite, scenario, choices) }); err != nil {
			t.Fatal(err)
		}
		for _, found := range violations {
			if !slices.Contains(scenario.Violates, found.Property) {
				t.Fatalf("%s violated in scenario %s: %s\nafter these steps, and then round-robin scheduling:\n%s",
					found.Property, suite.formatName(*scenario), found.Message, formatSteps(steps))
			}
		}
	})
}

// runFuzzedSchedule takes one step for each two bytes of choices.
func runFuzzedSchedule(suite *Suite, scenario *Scenario, choices []byte) (steps []Step, violations []violation) {
	s := newSimulation(suite, scenario, scenario.Replicas, &countingMetadata{}, nil)
	s.keepsMemory = true
	remaining := scenario.Faults
	for ; len(choices) >= 2; choices = choices[2:] {
		candidates := s.listFuzzSteps(&remaining)
		if len(candidates) == 0 {
			break
		}
		chosen := candidates[int(choices[0])%len(candidates)]
		if chosen.isInterruption {
			chosen.Target = s.skipCalls(taskName(chosen.Subject), int(choices[1])%maxSkippedCalls)
			call := s.tasks[taskName(chosen.Subject)].running.pendingCall
			if call == nil || chosen.Type == StepType(faultConflict) && !call.Conditional {
				chosen.Type, chosen.budget = stepReconcile, nil
			}
		}
		if chosen.budget != nil {
			*chosen.budget--
		}
		s.applyStep(chosen.Step)
		steps = append(steps, chosen.Step)
	}
	return steps, s.finishExecution()
}

type fuzzStep struct {
	Step
	// budget is the number of such steps that remain, or nil if it is unlimited.
	budget *int
	// isInterruption is true if the step needs an API call as its Target.
	isInterruption bool
}

func (s *simulation) listFuzzSteps(remaining *Faults) (steps []fuzzStep) {
	add := func(budget *int, isInterruption bool, candidates ...Step) {
		for _, step := range candidates {
			if budget == nil || *budget > 0 {
				steps = append(steps, fuzzStep{step, budget, isInterruption})
			}
		}
	}
	for _, step := range s.listReconcileSteps() {
		add(nil, false, step)
		// The scenario's limit on preemptions only keeps its search small, so it does not apply here.
		add(nil, true, step)
		add(&remaining.APIErrors, true, Step{StepType(faultError), step.Subject, ""}, Step{StepType(faultTimeout), step.Subject, ""})
		add(&remaining.Conflicts, true, Step{StepType(faultConflict), step.Subject, ""})
		add(&remaining.Crashes, true, Step{stepCrash, step.Subject, ""})
	}
	add(nil, false, s.listRuleSteps(false)...)
	add(&remaining.Failures, false, s.listRuleSteps(true)...)
	add(new(len(s.server.scenario.Edits)-s.editCount), false, Step{Type: stepEdit})
	add(&remaining.Timers, false, Step{Type: stepTimer})
	add(&remaining.Restarts, false, Step{Type: stepRestart})
	if s.staleKind != "" {
		add(nil, false, Step{Type: stepSyncCache})
		return steps
	}
	for index, object := range s.objects {
		isFirstOfKind := index == 0 || s.objects[index-1].Kind != object.Kind
		if isFirstOfKind && !slices.Contains(s.server.suite.ConstantKinds, object.Kind) {
			add(&remaining.StaleCaches, false, Step{Type: stepStaleCache, Subject: object.Kind})
		}
	}
	return steps
}
