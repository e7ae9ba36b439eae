package capi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"rollcheck"
)

// Planner computes the plan for one reconcile of a MachineDeployment.
type Planner func(context.Context, *Deployment) (Plan, error)

// Plan describes the writes of one reconcile.
type Plan struct {
	// New and Old are the MachineSets to write, in any order. New is nil if it does not exist.
	New *clusterv1.MachineSet
	Old []*clusterv1.MachineSet
	// Intents overrides spec.replicas by MachineSet name. An unchanged MachineSet needs no entry.
	Intents map[string]int32
	// Notes holds the reasons shown in traces, by MachineSet name.
	Notes map[string][]string
}

func (planner Planner) handleRequest(request rollcheck.MachineDeploymentRequest) (rollcheck.MachineDeploymentAnswer, error) {
	response := request.Unchanged()
	plan, err := planner(noLogContext, newDeployment(request))
	if err != nil {
		return response, err
	}
	if plan.New != nil {
		response.New = plan.getReplicas(plan.New)
		response.Reasons = plan.formatReasons("new", plan.New)
		if response.Moves != nil {
			response.Acknowledged = int32(len(splitAnnotation(plan.New, clusterv1.AcknowledgedMoveAnnotation)))
		}
		err = checkCreation(plan.New, true)
	} else if !request.NewMissing {
		return response, errors.New("Plan.New is nil, but the new MachineSet exists")
	}
	for i, old := range request.Old {
		machineSet := findMachineSet(plan.Old, formatOldSetName(i, old))
		if machineSet == nil {
			return response, fmt.Errorf("Plan.Old does not contain MachineSet %s", formatOldSetName(i, old))
		}
		response.Old[i] = plan.getReplicas(machineSet)
		response.Reasons = append(response.Reasons, plan.formatReasons(fmt.Sprintf("old[%d]", i), machineSet)...)
		moves, moveErr := plan.checkMove(machineSet)
		if response.Moves != nil {
			response.Move[i] = moves
		} else if moves {
			moveErr = fmt.Errorf("MachineSet %s is annotated to move Machines, but in-place updates are disabled", machineSet.Name)
		}
		err = errors.Join(err, moveErr, checkCreation(machineSet, request.MaxSurge != nil))
	}
	return response, err
}

func (plan Plan) getReplicas(machineSet *clusterv1.MachineSet) int32 {
	if intent, ok := plan.Intents[machineSet.Name]; ok {
		return intent
	}
	return *machineSet.Spec.Replicas
}

func (plan Plan) formatReasons(subject string, machineSet *clusterv1.MachineSet) (reasons []string) {
	for _, note := range plan.Notes[machineSet.Name] {
		reasons = append(reasons, subject+": "+note)
	}
	return reasons
}

// checkMove reports whether machineSet moves its Machines. It returns an error if the target lacks
// the matching receive annotation: a response cannot represent that, and the MachineSet controller
// would reject the move.
func (plan Plan) checkMove(machineSet *clusterv1.MachineSet) (bool, error) {
	target, err := parseMoveTarget(machineSet)
	if target == "" || err != nil {
		return false, err
	}
	if plan.New == nil || target != plan.New.Name ||
		!slices.Contains(splitAnnotation(plan.New, clusterv1.MachineSetReceiveMachinesFromMachineSetsAnnotation), machineSet.Name) {
		return true, fmt.Errorf("MachineSet %s is annotated to move Machines to %s, which is not annotated to receive them", machineSet.Name, target)
	}
	return true, nil
}

// parseMoveTarget returns the name of the MachineSet to which machineSet moves its Machines, or "".
// The annotation is that name in Cluster API v1.14, and a JSON object in v1.15.
func parseMoveTarget(machineSet *clusterv1.MachineSet) (string, error) {
	const annotation = clusterv1.MachineSetMoveMachinesToMachineSetAnnotation
	value := machineSet.Annotations[annotation]
	if !strings.HasPrefix(value, "{") {
		return value, nil
	}
	move := struct {
		Name                string
		AffectsAvailability bool
	}{AffectsAvailability: true}
	if err := json.Unmarshal([]byte(value), &move); err != nil {
		return "", fmt.Errorf("invalid annotation %s on MachineSet %s: %w", annotation, machineSet.Name, err)
	}
	if !move.AffectsAvailability {
		return "", fmt.Errorf("the model requires affectsAvailability to be true in annotation %s on MachineSet %s", annotation, machineSet.Name)
	}
	return move.Name, nil
}

// checkCreation validates a model assumption that a response cannot represent: only the old
// MachineSets of an OnDelete rollout have Machine creation disabled.
func checkCreation(machineSet *clusterv1.MachineSet, mayCreate bool) error {
	if disabled := machineSet.Annotations[clusterv1.DisableMachineCreateAnnotation] == "true"; disabled == mayCreate {
		return fmt.Errorf("the model requires annotation %s to be %t on MachineSet %s", clusterv1.DisableMachineCreateAnnotation, !mayCreate, machineSet.Name)
	}
	return nil
}

func splitAnnotation(machineSet *clusterv1.MachineSet, annotation string) []string {
	return strings.FieldsFunc(machineSet.Annotations[annotation], func(r rune) bool { return r == ',' })
}

func findMachineSet(machineSets []*clusterv1.MachineSet, name string) *clusterv1.MachineSet {
	if i := slices.IndexFunc(machineSets, func(machineSet *clusterv1.MachineSet) bool { return machineSet.Name == name }); i >= 0 {
		return machineSets[i]
	}
	return nil
}
