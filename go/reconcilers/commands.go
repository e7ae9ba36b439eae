package reconcilers

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"rollcheck/internal/harness"
)

const role = "reconcilers"

// Suites runs several suites as one, so that a changed statement has to run in only one of them.
//
// Each method that runs rollcheck first builds the current test again, and rollcheck then runs that
// test to serve the suites. So a test, or a subtest, must use only one list of suites. arguments
// are additional flags for rollcheck, as is everything after `-args --` on the go test command line.
type Suites []Suite

// Check searches each scenario, and fails the test unless exactly its Violates are violated.
func (suite Suite) Check(t *testing.T, arguments ...string) {
	t.Helper()
	Suites{suite}.Check(t, arguments...)
}

// Simulate is [Suite.Check] with random executions, for sizes that are too large to search.
func (suite Suite) Simulate(t *testing.T, arguments ...string) {
	t.Helper()
	Suites{suite}.Simulate(t, arguments...)
}

// Gate compares the working tree with the base revision. It fails the test if the change adds or
// worsens a violation, or if a changed statement was not executed.
//
// The base revision is $ROLLCHECK_BASE, or else the merge base of HEAD and the remote's default
// branch.
func (suite Suite) Gate(t *testing.T, arguments ...string) {
	t.Helper()
	Suites{suite}.Gate(t, arguments...)
}

// Check is [Suite.Check] for every suite.
func (suites Suites) Check(t *testing.T, arguments ...string) {
	t.Helper()
	suites.runCommand(t, "check", arguments)
}

// Simulate is [Suite.Simulate] for every suite.
func (suites Suites) Simulate(t *testing.T, arguments ...string) {
	t.Helper()
	suites.runCommand(t, "simulate", arguments)
}

// Gate is [Suite.Gate] for every suite.
func (suites Suites) Gate(t *testing.T, arguments ...string) {
	t.Helper()
	suites.runUnlessServing(t, arguments, func() { t.Helper(); harness.RunGate(t, role, arguments) })
}

func (suites Suites) runCommand(t *testing.T, command string, arguments []string) {
	t.Helper()
	suites.runUnlessServing(t, arguments, func() {
		t.Helper()
		testCommand := harness.FormatCommand(t, harness.BuildTest(t))
		harness.RunRollcheck(t, []string{command, "--planner", role, "--planner-cmd", testCommand}, arguments)
	})
}

// runUnlessServing calls runRollcheck, unless rollcheck or a regression test has started this test.
func (suites Suites) runUnlessServing(t *testing.T, arguments []string, runRollcheck func()) {
	t.Helper()
	log.SetLogger(logr.Discard())
	if err := catchPanic(suites.validate); err != nil {
		t.Fatal(err)
	}
	if regression := findRunningRegression(t); regression != nil {
		regression.replayIn(t, suites)
		return
	}
	if harness.GetRole() == "" {
		defer suites.saveRegressionTests(t, harness.ListArguments(arguments))
		runRollcheck()
		return
	}
	// Most allocations are short-lived copies of objects, so frequent collections are wasted.
	debug.SetGCPercent(400)
	if err := serveRequests(t, suites, os.Stdin, harness.TakeStdout()); err != nil {
		t.Fatal(err)
	}
	t.SkipNow()
}

func (suites Suites) validate() {
	names := map[string]bool{}
	for _, suite := range suites {
		if suite.Scheme == nil || suite.Converged == nil || len(suite.Controllers) == 0 || len(suite.Scenarios) == 0 {
			failSuite("suite %q must set Scheme, Controllers, Converged and Scenarios", suite.Name)
		}
		if suite.Bounds != nil && suite.Instances == nil {
			failSuite("suite %q sets Bounds without Instances", suite.Name)
		}
		for _, scenario := range suite.Scenarios {
			name := suite.formatName(scenario)
			if names[name] || scenario.Objects == nil {
				failSuite("scenario %q must have a unique Name, and set Objects", name)
			}
			names[name] = true
		}
	}
}

func (suite *Suite) formatName(scenario Scenario) string {
	if suite.Name == "" {
		return scenario.Name
	}
	return suite.Name + "/" + scenario.Name
}

// findScenario returns nil if there is no such scenario.
func (suites Suites) findScenario(name string) (*Suite, *Scenario) {
	for _, suite := range suites {
		for _, scenario := range suite.Scenarios {
			if suite.formatName(scenario) == name {
				return &suite, &scenario
			}
		}
	}
	return nil, nil
}

func (suites Suites) listModels() (models []modelFile) {
	for _, suite := range suites {
		for _, scenario := range suite.Scenarios {
			name, expected := suite.formatName(scenario), map[string]string{}
			for _, property := range scenario.Violates {
				expected[property] = "violated"
			}
			models = append(models, modelFile{role, name, name, scenario.Replicas, scenario.Faults, scenario.Preemptions, scenario.ProcessMemory, scenario.IdleFirst, expected})
		}
	}
	return models
}
