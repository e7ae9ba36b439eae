// Package planner is the code under test in the repository that gate_test.go creates.
package planner

import "rollcheck"

// Plan replaces one Machine at a time.
func Plan(request rollcheck.MachineDeploymentRequest) (rollcheck.MachineDeploymentAnswer, error) {
	response, old := request.Unchanged(), request.Old[0]
	if request.Paused {
		return response, nil
	}
	if response.New+old.Replicas <= request.Replicas {
		response.New = min(response.New+1, request.Replicas)
	}
	response.Old[0] = min(old.Spec, request.Replicas-request.New.Available)
	return response, nil
}
