// Command example is a planner that depends only on the standard library.
//
//	go build -C go/example -o /tmp/planner
//	rollcheck check examples/one-at-a-time.yaml --planner-cmd /tmp/planner
package main

import (
	"fmt"

	"rollcheck"
)

func main() {
	rollcheck.Roles{"capi-rolling": rollcheck.Handle(computePlan)}.Main()
}

// computePlan replaces one Machine at a time: it scales up the new MachineSet by 1, waits until the
// Machine is available, then scales down an old MachineSet by 1. It requires maxSurge >= 1, and
// behaves the same for larger limits.
func computePlan(request rollcheck.MachineDeploymentRequest) (rollcheck.MachineDeploymentAnswer, error) {
	response, newSet := request.Unchanged(), request.New
	totalReplicas, statusMatchesSpec := newSet.Spec, newSet.Available == newSet.Spec && newSet.Replicas == newSet.Spec
	for _, oldSet := range request.Old {
		totalReplicas += oldSet.Spec
		statusMatchesSpec = statusMatchesSpec && oldSet.Replicas == oldSet.Spec
	}
	if !statusMatchesSpec {
		return response, nil
	}

	if totalReplicas <= request.Replicas && response.New < request.Replicas {
		response.New++
		response.Reasons = []string{fmt.Sprintf("new: all %d replicas are available", newSet.Spec)}
		return response, nil
	}
	for i, oldSet := range request.Old {
		if oldSet.Spec > 0 {
			response.Old[i]--
			response.Reasons = []string{fmt.Sprintf("old[%d]: total replicas %d, desired replicas %d", i, totalReplicas, request.Replicas)}
			break
		}
	}
	return response, nil
}
