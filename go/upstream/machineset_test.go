package upstream

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rollcheck"
)

// encodeRequest returns a JSON request. machines counts the starting, available, failed, deleting
// and deleting-but-available Machines.
func encodeRequest(spec int, machines [5]int32, order rollcheck.DeletionOrder, extraFields string) []byte {
	counts, _ := json.Marshal(rollcheck.Machines{
		Starting: machines[0], Available: machines[1], Failed: machines[2], Deleting: machines[3], DeletingAvailable: machines[4],
	})
	return fmt.Appendf(nil, `{"spec":%d,"machines":%s,"deletionOrder":%q%s}`, spec, counts, order, extraFields)
}

// formatResponse formats the status as replicas/ready/available, and each removal as
// available+starting+failed.
func formatResponse(response rollcheck.MachineSetAnswer) string {
	parts := []string{fmt.Sprintf("%d/%d/%d", response.Status.Replicas, response.Status.Ready, response.Status.Available)}
	for _, removal := range response.Remove {
		parts = append(parts, fmt.Sprintf("%d+%d+%d", removal.Available, removal.Starting, removal.Failed))
	}
	for part, applies := range map[string]bool{
		fmt.Sprint("creates ", response.Create): response.Create > 0,
		"moves":                                 response.Move,
		"remediates":                            response.Remediate,
		"unobserved":                            response.Status.Unobserved,
	} {
		if applies {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts[1:])
	return strings.Join(parts, " ")
}

func TestMachineSetReconcileResults(t *testing.T) {
	const anyOrder, unhealthyFirst = rollcheck.AnyOrder, rollcheck.UnhealthyFirst
	const movePrefix = `,"inPlace":{"doomed":1,"movableStarting":1,"move":`
	allPhases, belowSpec, noneDeleting := [5]int32{1, 2, 1, 1, 1}, [5]int32{1, 1, 1}, [5]int32{1, 2, 1}
	for _, test := range []struct {
		request  []byte
		expected string
	}{
		{encodeRequest(6, allPhases, anyOrder, ""), "6/3/3"},
		{encodeRequest(4, allPhases, anyOrder, ""), "6/3/3"},
		{encodeRequest(2, allPhases, unhealthyFirst, ""), "6/3/3 0+1+1"},
		{encodeRequest(2, allPhases, anyOrder, `,"current":true`), "6/3/3 0+1+1 1+0+1 1+1+0 2+0+0 remediates"},
		{encodeRequest(3, allPhases, unhealthyFirst, `,"readyBeforeAvailable":true`), "6/4/3 0+0+1 0+1+0"},
		{encodeRequest(0, allPhases, anyOrder, ""), "6/3/3 2+1+1"},
		{encodeRequest(5, belowSpec, anyOrder, `,"current":true`), "3/1/1 creates 2 remediates"},
		{encodeRequest(5, belowSpec, anyOrder, `,"noCreate":true`), "3/1/1"},
		{encodeRequest(5, belowSpec, anyOrder, `,"current":true,"cannotCreate":"preflight"`), "3/1/1"},
		{encodeRequest(5, belowSpec, anyOrder, `,"current":true,"cannotCreate":"template"`), "3/1/1 remediates unobserved"},
		{encodeRequest(2, noneDeleting, unhealthyFirst, movePrefix+`"accepted"}`), "4/2/2 0+1+1 1+0+1 moves"},
		{encodeRequest(2, noneDeleting, unhealthyFirst, movePrefix+`"refused"}`), "4/2/2 unobserved"},
		{encodeRequest(3, noneDeleting, anyOrder, `,"inPlace":{"receives":true,"pendingAcknowledge":1}`), "4/2/2"},
		{encodeRequest(3, noneDeleting, unhealthyFirst, `,"inPlace":{"receives":true,"acknowledged":1}`), "4/2/2 0+1+0"},
	} {
		response, err := roles["capi-machineset"](test.request)
		if result, ok := response.(rollcheck.MachineSetAnswer); !ok || formatResponse(result) != test.expected {
			t.Errorf("%s: got %s, expected %s: %v, %v", test.request, formatResponse(result), test.expected, response, err)
		}
	}
}
