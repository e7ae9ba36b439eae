package upstream

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"rollcheck"
)

// The recordings were made with a different adapter, so they test this one's request and response
// conversion.
func TestReconcilerMatchesRecordedPlans(t *testing.T) {
	for role, file := range map[string]string{
		"capi-rolling":  "capi-rolling.current",
		"capi-ondelete": "capi-ondelete.current",
		inPlaceRole:     "capi-inplace.before-max-surge-fix",
	} {
		lines, err := os.ReadFile("../../tests/data/oracle/" + file + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		comparedCount := 0
		for line := range strings.Lines(string(lines)) {
			var recorded struct {
				In  json.RawMessage
				Out rollcheck.MachineDeploymentAnswer
			}
			var size struct{ Replicas int }
			if json.Unmarshal([]byte(line), &recorded) != nil || json.Unmarshal(recorded.In, &size) != nil {
				t.Fatalf("%s: cannot parse %s", file, line)
			}
			if size.Replicas > 30 {
				continue
			}
			comparedCount++
			if actual, err := roles[role](recorded.In); !reflect.DeepEqual(actual, recorded.Out) {
				text, _ := json.Marshal(actual)
				t.Errorf("%s: %s got %s and %v", file, line, text, err)
			}
		}
		if comparedCount < 100 {
			t.Errorf("%s: compared %d lines, expected at least 100", file, comparedCount)
		}
	}
}
