package capi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const requestPrefix = `{"replicas":3,"maxSurge":1,"maxUnavailable":"25%","new":{"spec":1,"statusUnset":true},"old":[` +
	`{"spec":2,"replicas":3,"available":1,"ready":2,"unobserved":true},{"spec":1,"replicas":1,"available":1}]`

type fakeFeatureGates map[string]bool

func (gates fakeFeatureGates) SetFromMap(values map[string]bool) error {
	gates["InPlaceUpdates"] = values["InPlaceUpdates"]
	return nil
}

// runPlanner applies modify to a no-op plan for request, and returns the JSON response.
func runPlanner(t *testing.T, gates fakeFeatureGates, request string, modify func(*Deployment, *Plan)) string {
	t.Helper()
	response, err := Roles(gates, func(_ context.Context, d *Deployment) (Plan, error) {
		plan := Plan{New: findMachineSet(d.MachineSets, newSetName), Old: slices.Clone(d.MachineSets[:2])}
		modify(d, &plan)
		return plan, nil
	}, nil)["capi-rolling"]([]byte(request))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(response)
	return string(text)
}

func TestRequestConvertsToAPIObjects(t *testing.T) {
	var actual []string
	runPlanner(t, fakeFeatureGates{}, requestPrefix+`,"paused":true,"younger":1}`, func(d *Deployment, _ *Plan) {
		slices.SortFunc(d.MachineSets, func(a, b *clusterv1.MachineSet) int {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		})
		for _, set := range d.MachineSets {
			status, _ := json.Marshal(set.Status)
			actual = append(actual, fmt.Sprintf("%s %d %s", set.Name, set.Generation, status))
		}
		actual = append(actual, fmt.Sprint(len(d.Machines), " Machines"))
	})
	expected := []string{
		`old-0 2 {"replicas":3,"readyReplicas":2,"availableReplicas":1,"upToDateReplicas":0,"observedGeneration":1}`,
		`new 1 {}`,
		`old-1 1 {"replicas":1,"readyReplicas":1,"availableReplicas":1,"upToDateReplicas":0,"observedGeneration":1}`,
		`4 Machines`,
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("got\n%s", strings.Join(actual, "\n"))
	}
}

func TestPlanConvertsToResponse(t *testing.T) {
	const inPlace = `,"updating":0`
	annotateSource := func(_ *Deployment, plan *Plan) {
		plan.Old[1].Annotations[clusterv1.MachineSetMoveMachinesToMachineSetAnnotation] = plan.New.Name
	}
	annotateSourceAndTarget := func(d *Deployment, plan *Plan) {
		annotateSource(d, plan)
		plan.New.Annotations[clusterv1.MachineSetReceiveMachinesFromMachineSetsAnnotation] = plan.Old[1].Name
	}
	annotateWithValue := func(value string) func(*Deployment, *Plan) {
		return func(d *Deployment, plan *Plan) {
			annotateSourceAndTarget(d, plan)
			plan.Old[1].Annotations[clusterv1.MachineSetMoveMachinesToMachineSetAnnotation] = value
		}
	}
	for _, test := range []struct {
		name, fields string
		modify       func(*Deployment, *Plan)
		expected     string
	}{
		{"no intent", "", func(*Deployment, *Plan) {}, `{"new":1,"old":[2,1]}`},
		{"reordered MachineSets", "", func(_ *Deployment, plan *Plan) {
			slices.Reverse(plan.Old)
			plan.Intents, plan.Notes = map[string]int32{"old-0": 0}, map[string][]string{"old-0": {"reason"}}
		}, `{"new":1,"old":[0,1],"reasons":["old[0]: reason"]}`},
		{"a spec written in place", "", func(_ *Deployment, plan *Plan) { *plan.New.Spec.Replicas = 2 }, `"new":2`},
		{"a missing new MachineSet", `,"paused":true,"newMissing":true`, func(*Deployment, *Plan) {}, `"old":[2,1]`},
		{"a move", inPlace, annotateSourceAndTarget, `"move":[false,true],"acknowledged":0`},
		{"a move in JSON", inPlace, annotateWithValue(`{"name":"new","affectsAvailability":true}`), `"move":[false,true]`},
		{"a move in JSON without affectsAvailability", inPlace, annotateWithValue(`{"name":"new"}`), `"move":[false,true]`},
		{"a move in JSON to another MachineSet", inPlace, annotateWithValue(`{"name":"old-0"}`), "to old-0, which is not annotated"},
		{"a move that keeps Machines available", inPlace, annotateWithValue(`{"name":"new","affectsAvailability":false}`), "requires affectsAvailability"},
		{"a move in invalid JSON", inPlace, annotateWithValue(`{"name"`), "invalid annotation"},
		{"a move without the receive annotation", inPlace, annotateSource, "not annotated to receive"},
		{"a move without the feature gate", "", annotateSourceAndTarget, "in-place updates are disabled"},
		{"an omitted old MachineSet", "", func(_ *Deployment, plan *Plan) { plan.Old = plan.Old[:1] }, "does not contain MachineSet old-1"},
		{"an omitted new MachineSet", "", func(_ *Deployment, plan *Plan) { plan.New = nil }, "Plan.New is nil"},
		{"creation disabled", "", func(_ *Deployment, plan *Plan) {
			plan.New.Annotations[clusterv1.DisableMachineCreateAnnotation] = "true"
		}, "to be false on MachineSet new"},
		{"an unset status dereferenced", "", func(_ *Deployment, plan *Plan) {
			*plan.New.Spec.Replicas += *plan.New.Status.Replicas
		}, "nil pointer"},
	} {
		gates := fakeFeatureGates{}
		if actual := runPlanner(t, gates, requestPrefix+test.fields+"}", test.modify); !strings.Contains(actual, test.expected) {
			t.Errorf("%s: got %s, expected %s", test.name, actual, test.expected)
		}
		if gates["InPlaceUpdates"] != (test.fields == inPlace) {
			t.Errorf("%s: unexpected feature gates %v", test.name, gates)
		}
	}
}
