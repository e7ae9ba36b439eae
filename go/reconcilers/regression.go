package reconcilers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/format"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Regression is a counterexample that replays in go test, without the rollcheck executable. With
// --out, each trace is also saved as a test that uses it.
type Regression struct {
	Scenario      string
	Replicas      int32
	ProcessMemory bool
	Property      string
	// Steps that are no longer enabled are skipped. The controllers then run until they are quiescent.
	Steps []Step
	// Plans has the responses of rollcheck's planners to the requests of the replay.
	Plans map[string]string

	hasRun bool
}

// runningRegressions maps the name of a test to the *Regression that it replays.
var runningRegressions sync.Map

// Run fails t if the counterexample still violates its property. suiteTest is the test that checks
// the suite; it is called to obtain the suite, and does not run rollcheck.
func (regression Regression) Run(t *testing.T, suiteTest func(*testing.T)) {
	t.Helper()
	runningRegressions.Store(getRootName(t), &regression)
	t.Cleanup(func() {
		runningRegressions.Delete(getRootName(t))
		if !regression.hasRun {
			t.Errorf("the suite has no scenario %q", regression.Scenario)
		}
	})
	suiteTest(t)
}

func getRootName(t *testing.T) string {
	name, _, _ := strings.Cut(t.Name(), "/")
	return name
}

func findRunningRegression(t *testing.T) *Regression {
	value, _ := runningRegressions.Load(getRootName(t))
	regression, _ := value.(*Regression)
	return regression
}

func (regression *Regression) replayIn(t *testing.T, suites Suites) {
	t.Helper()
	if _, scenario := suites.findScenario(regression.Scenario); scenario == nil {
		return
	}
	regression.hasRun = true
	violations, err := regression.listViolations(t, suites)
	if err != nil {
		t.Fatal(err)
	}
	if index := slices.IndexFunc(violations, func(v violation) bool { return v.Property == regression.Property }); index >= 0 {
		t.Errorf("%s violated: %s", regression.Property, violations[index].Message)
	}
}

// listViolations replays the steps, and adds the planner responses that it needs to Plans.
func (regression *Regression) listViolations(t *testing.T, suites Suites) (violations []violation, err error) {
	suite, scenario := suites.findScenario(regression.Scenario)
	err = runInBubble(t, func() {
		s := newSimulation(suite, scenario, regression.Replicas, &countingMetadata{}, regression.Plans)
		s.keepsMemory = regression.ProcessMemory
		for _, step := range regression.Steps {
			s.applyStep(step)
		}
		violations = s.finishExecution()
		regression.Plans = s.server.plans
	})
	return violations, err
}

// traceFile has the fields of a *.trace.json file that a regression test needs.
type traceFile struct {
	Property string
	Config   struct {
		Scenario      string
		Replicas      int32
		ProcessMemory bool
	}
	Trace struct{ Steps []struct{ Choice Step } }
}

// saveRegressionTests writes a Go test next to each trace in the --out directory of arguments.
func (suites Suites) saveRegressionTests(t *testing.T, arguments []string) {
	t.Helper()
	directory := ""
	for index, argument := range arguments {
		if value, ok := strings.CutPrefix(argument, "--out="); ok {
			directory = value
		} else if index > 0 && arguments[index-1] == "--out" {
			directory = argument
		}
	}
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Name(), ".trace.json"); ok {
			if err := catchPanic(func() { suites.saveRegressionTest(t, directory, stem) }); err != nil {
				t.Errorf("cannot save %s as a Go test: %v", entry.Name(), err)
			}
		}
	}
}

func (suites Suites) saveRegressionTest(t *testing.T, directory, stem string) {
	var file traceFile
	must(json.Unmarshal(mustGet(os.ReadFile(filepath.Join(directory, stem+".trace.json"))), &file))
	if _, scenario := suites.findScenario(file.Config.Scenario); scenario == nil {
		return
	}
	regression := Regression{
		Scenario: file.Config.Scenario, Replicas: file.Config.Replicas, ProcessMemory: file.Config.ProcessMemory, Property: file.Property,
	}
	for _, step := range file.Trace.Steps {
		regression.Steps = append(regression.Steps, step.Choice)
	}
	mustGet(regression.listViolations(t, suites))

	testName := "TestRegression"
	for _, word := range regexp.MustCompile(`[[:alnum:]]+`).FindAllString(stem, -1) {
		testName += strings.ToUpper(word[:1]) + word[1:]
	}
	source := regression.formatSource(findPackageName(getRootName(t)), testName, getRootName(t))
	// The suffix keeps the go command from compiling the output directory as a package.
	output, err := os.OpenFile(filepath.Join(directory, stem+"_test.go.txt"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if !errors.Is(err, os.ErrExist) {
		must(err)
		_, err = output.Write(source)
		must(cmp.Or(err, output.Close()))
	}
}

// findPackageName returns the package that declares the test function testName.
func findPackageName(testName string) string {
	pattern := regexp.MustCompile(`(?ms)^package (\w+).*^func ` + regexp.QuoteMeta(testName) + `\(`)
	for _, path := range mustGet(filepath.Glob("*_test.go")) {
		if match := pattern.FindSubmatch(mustGet(os.ReadFile(path))); match != nil {
			return string(match[1])
		}
	}
	panic(suiteError{fmt.Errorf("no test file in the current directory declares %s", testName)})
}

func (regression *Regression) formatSource(packageName, testName, suiteTestName string) []byte {
	var source strings.Builder
	fmt.Fprintf(&source, "package %s\n\nimport (\n\"testing\"\n\n\"rollcheck/reconcilers\"\n)\n\n", packageName)
	fmt.Fprintf(&source, "func %s(t *testing.T) {\nreconcilers.Regression{\n", testName)
	fmt.Fprintf(&source, "Scenario: %q,\nReplicas: %d,\nProcessMemory: %t,\nProperty: %q,\nSteps: []reconcilers.Step{\n%s},\n",
		regression.Scenario, regression.Replicas, regression.ProcessMemory, regression.Property, formatSteps(regression.Steps))
	if len(regression.Plans) > 0 {
		source.WriteString("Plans: map[string]string{\n")
		for _, request := range slices.Sorted(maps.Keys(regression.Plans)) {
			fmt.Fprintf(&source, "%#q: %#q,\n", request, regression.Plans[request])
		}
		source.WriteString("},\n")
	}
	fmt.Fprintf(&source, "}.Run(t, %s)\n}\n", suiteTestName)
	return mustGet(format.Source([]byte(source.String())))
}

// formatSteps returns one Go literal per line.
func formatSteps(steps []Step) (lines string) {
	for _, step := range steps {
		literal := fmt.Sprintf("Type: %q", step.Type)
		if step.Subject != "" {
			literal += fmt.Sprintf(", Subject: %q", step.Subject)
		}
		if step.Target != "" {
			literal += fmt.Sprintf(", Target: %q", step.Target)
		}
		lines += "{" + literal + "},\n"
	}
	return lines
}
