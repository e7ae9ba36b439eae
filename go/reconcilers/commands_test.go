package reconcilers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rollcheck/internal/harness"
	"rollcheck/reconcilers"
)

// TestServeBug is the suite of the other tests in this file, with the defect in $BUG.
func TestServeBug(t *testing.T) {
	bug, isSet := os.LookupEnv("BUG")
	if !isSet {
		t.Skip("other tests run this one")
	}
	// Without a deadline, the last scenario is searched first.
	suites := reconcilers.Suites{reconcilers.NewRolloutSuite(bug, reconcilers.Scenario{}), reconcilers.NewRolloutSuite("deletes-early", reconcilers.Scenario{})}
	suites[0].Name, suites[1].Name = "changed", "known"
	suites.Check(t)
}

func formatBugCommand(t *testing.T, bug string) string {
	return "BUG=" + bug + " '" + harness.BuildTest(t) + "' -test.run=TestServeBug"
}

// assertRun runs a command, and checks its exit code and that its output has each of expected.
func assertRun(t *testing.T, command *exec.Cmd, exitCode int, expected ...string) {
	t.Helper()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != exitCode {
		t.Fatalf("expected exit code %d, got %v:\n%s", exitCode, err, output)
	}
	for _, text := range expected {
		if !strings.Contains(string(output), text) {
			t.Errorf("expected %q in:\n%s", text, output)
		}
	}
}

func newCheckCommand(t *testing.T, bug string, arguments ...string) *exec.Cmd {
	return exec.Command(harness.GetExecutable(), append([]string{"check", "--planner=reconcilers", "--planner-cmd", formatBugCommand(t, bug)}, arguments...)...)
}

func TestBrokenReconcilerExitsWithTwoAndKeepsFindings(t *testing.T) {
	for bug, cause := range map[string]string{"hangs": "did not respond within 3s", "exits": "exit status: 7", "is-random": "is not deterministic"} {
		command := newCheckCommand(t, bug, "--threads=1", "--planner-timeout=3s")
		assertRun(t, command, 2, cause, `"type":"reconcile"`, "availability-floor violated", "delete Pod")
	}
}

func TestPanicHasFileAndLine(t *testing.T) {
	assertRun(t, newCheckCommand(t, "panics", "--shard=0/2"), 1, "assignment to entry in nil map at rollout_controller_test.go:")
}

func TestLimitsMakeTheResultIncomplete(t *testing.T) {
	assertRun(t, newCheckCommand(t, "", "--shard=0/2"), 0, "changed/rollout")
	assertRun(t, newCheckCommand(t, "", "--shard=0/2", "--max-states=3"), 3, "--max-states")
	assertRun(t, newCheckCommand(t, "hangs", "--shard=0/2", "--timeout=3s"), 3, "--timeout")
}

func TestEndlessCreationIsAViolation(t *testing.T) {
	assertRun(t, newCheckCommand(t, "creates-forever", "--shard=0/2", "--set=preemptions=0"), 1, "bounded-creation violated")
}

func TestDiffReportsWritesThatDiffer(t *testing.T) {
	newDiffCommand := func(bug string) *exec.Cmd {
		return exec.Command(harness.GetExecutable(), "diff", "--planner=reconcilers", "cmd:"+formatBugCommand(t, ""), "cmd:"+formatBugCommand(t, bug))
	}
	assertRun(t, newDiffCommand("reads-in-map-order"), 0, "different writes for 0 of", "was not measured")
	assertRun(t, newDiffCommand("deletes-early"), 1, "introduces a violation of availability-floor", "Rollout differs in delete Pod", "new: delete Pod pod-")
}

func TestSavedTraceReplaysAndBecomesAGoTest(t *testing.T) {
	directory := t.TempDir()
	newGoTestCommand := func(bug string, arguments ...string) *exec.Cmd {
		command := exec.Command("go", append([]string{"test", "-count=1", "-vet=off"}, arguments...)...)
		command.Env = append(os.Environ(), "BUG="+bug)
		return command
	}
	assertRun(t, newGoTestCommand("does-not-watch-pods", "-run=TestServeBug", "-args", "--", "--shard=0/2", "--out", directory), 1)
	stem := filepath.Join(directory, "changed-rollout.converges")
	overlay := filepath.Join(directory, "overlay.json")
	if err := os.WriteFile(overlay, []byte(`{"Replace":{"saved_test.go":"`+stem+`_test.go.txt"}}`), 0o644); err != nil {
		t.Fatal(err)
	}

	for bug, exitCode := range map[string]int{"does-not-watch-pods": 1, "": 0} {
		replay := exec.Command(harness.GetExecutable(), "replay", stem+".trace.json", "--planner=reconcilers", "--planner-cmd", formatBugCommand(t, bug))
		assertRun(t, replay, exitCode)
		regression := newGoTestCommand(bug, "-overlay", overlay, "-v", "-run=TestRegressionChangedRolloutConverges")
		regression.Env = append(regression.Env, "ROLLCHECK=absent")
		assertRun(t, regression, exitCode, []string{"--- PASS: TestRegression", "converges violated"}[exitCode])
	}
}
