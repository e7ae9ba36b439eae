package upstream

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func newRollcheckCommand(arguments ...string) *exec.Cmd {
	return exec.Command(cmp.Or(os.Getenv("ROLLCHECK"), "rollcheck"), arguments...)
}

type propertyChange struct{ Property string }

// diffReport holds the fields of diff.json that the tests assert on.
type diffReport struct {
	Views, DifferingViews int
	Broken, Worsened      []propertyChange
}

func readDiffReport(t *testing.T, outputDirectory string) diffReport {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(outputDirectory, "diff.json"))
	if err != nil {
		t.Fatal(err)
	}
	// -1 distinguishes a missing field from 0.
	report := diffReport{DifferingViews: -1}
	if err := json.Unmarshal(data, &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestUpstreamAndBuiltInPlansMatch(t *testing.T) {
	outputDirectory := t.TempDir()
	roles.CompareWithBuiltIn(t, "testdata/rollouts.yaml", "--out", outputDirectory)
	if report := readDiffReport(t, outputDirectory); report.Views < 1000 || report.DifferingViews != 0 {
		t.Errorf("expected views >= 1000 and differingViews = 0, got %+v", report)
	}
}

func TestGateFailsFaultyMachineSetReconciler(t *testing.T) {
	for property := range faults {
		t.Setenv("FAULT", property)
		outputDirectory := t.TempDir()
		diff := newRollcheckCommand("diff", "capi-machineset", "cmd:'"+os.Args[0]+"'", "testdata/one-failure.yaml", "--out", outputDirectory)
		output, err := diff.CombinedOutput()
		if diff.ProcessState.ExitCode() != 1 {
			t.Errorf("%s: expected exit code 1, got %v:\n%s", property, err, output)
			continue
		}
		report := readDiffReport(t, outputDirectory)
		if !slices.Contains(slices.Concat(report.Broken, report.Worsened), propertyChange{property}) {
			t.Errorf("expected %s in broken or worsened:\n%s", property, output)
		}
	}
}
