package machinedeployment

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rollcheck/reconcilers"
)

// listModelViolations returns the properties of both systems that machine-deployment violates, with
// the behaviours that the suite's environment has.
func listModelViolations(t *testing.T, replicas int32, maxSurge, maxUnavailable int, editKind string) (violated []string) {
	environment := "staleCache: false, availabilityLag: false, deletionOrder: unhealthy-first"
	if editKind != "" {
		environment += ", edits: 1, editKinds: " + editKind
	}
	command := exec.Command(cmp.Or(os.Getenv("ROLLCHECK"), "rollcheck"), "check", "-", "--format=json")
	command.Stdin = strings.NewReader(fmt.Sprintf("{system: machine-deployment, replicas: %d, maxSurge: %d, maxUnavailable: %d, environment: {%s}}",
		replicas, maxSurge, maxUnavailable, environment))
	output, runError := command.Output()
	var report struct {
		Checks []struct {
			Properties []struct{ Name, Verdict string }
		}
	}
	if err := json.Unmarshal(output, &report); err != nil {
		t.Fatal(runError, err)
	}
	for _, property := range report.Checks[0].Properties {
		isCommon := slices.Contains([]string{reconcilers.SurgeBound, reconcilers.AvailabilityFloor, reconcilers.Converges}, property.Name)
		if isCommon && property.Verdict == "violated" {
			violated = append(violated, property.Name)
		}
	}
	return violated
}

// assertAgreement checks each edit kind in the real reconcilers, with the model's verdicts as expectations.
func assertAgreement(t *testing.T, replicas int32, editKinds ...string) {
	for _, editKind := range editKinds {
		for _, limits := range [][2]int{{1, 0}, {0, 1}} {
			t.Run(fmt.Sprint(replicas, "-", limits[0], "-", limits[1], "-", cmp.Or(editKind, "none")), func(t *testing.T) {
				suite := config.NewRollingSuite(replicas, limits[0], limits[1], editKind)
				suite.Invariants, suite.Scenarios[0].Violates = nil, listModelViolations(t, replicas, limits[0], limits[1], editKind)
				suite.Check(t, "--engine=both")
			})
		}
	}
}

func TestReconcilersAgreeWithModel(t *testing.T) {
	assertAgreement(t, 1, "", "template", "rollback", "pause")
	assertAgreement(t, 2, "", "rollback", "pause")
	assertAgreement(t, 3, "")
}

func TestNightlyAgreeWithModel(t *testing.T) {
	if os.Getenv("ROLLCHECK_NIGHTLY") == "" {
		t.Skip("ROLLCHECK_NIGHTLY is not set")
	}
	assertAgreement(t, 2, "template")
	assertAgreement(t, 3, "template", "rollback", "pause")
}
