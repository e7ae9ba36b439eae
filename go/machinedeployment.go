package rollcheck

import (
	"fmt"
	"strconv"
	"strings"
)

// MachineDeploymentRequest is the input of the roles capi-rolling, capi-ondelete and capi-inplace:
// a MachineDeployment and its MachineSets.
type MachineDeploymentRequest struct {
	Replicas int32 `json:"replicas"`
	// MaxSurge and MaxUnavailable are nil with the OnDelete strategy.
	MaxSurge       *Limit `json:"maxSurge"`
	MaxUnavailable *Limit `json:"maxUnavailable"`
	// New is the MachineSet that matches the template. Old lists the others, oldest first.
	New Set   `json:"new"`
	Old []Set `json:"old"`

	// Paused is spec.paused: the planner may scale, but must not advance the rollout.
	Paused bool `json:"paused"`
	// NewMissing is true if New has not been created because the MachineDeployment is paused.
	NewMissing bool `json:"newMissing"`
	// Younger is the number of trailing entries of Old created after New. Set only if Paused.
	Younger int `json:"younger"`

	// PendingAcknowledge counts the Machines moved to New that its spec.replicas does not include yet,
	// and AlreadyAcknowledged those that an earlier reconcile included. Set only with in-place
	// updates.
	PendingAcknowledge  int32 `json:"pendingAcknowledge"`
	AlreadyAcknowledged int32 `json:"alreadyAcknowledged"`
	// Updating counts the Machines with an update in progress. It is nil without in-place updates.
	Updating *int32 `json:"updating"`
}

// Set is a MachineSet as last observed by the MachineDeployment controller.
type Set struct {
	Spec int32 `json:"spec"`
	// Replicas, Available and Ready are status counters. Ready is nil if it equals Available.
	Replicas  int32  `json:"replicas"`
	Available int32  `json:"available"`
	Ready     *int32 `json:"ready"`
	// Unobserved is true if status.observedGeneration < metadata.generation.
	Unobserved bool `json:"unobserved"`
	// StatusUnset is true if no reconcile has written the status, so the API counters are nil.
	StatusUnset bool `json:"statusUnset"`
	// Live counts the Machines without a deletionTimestamp. Set only for capi-ondelete@before-12830.
	Live *int32 `json:"live"`
	// UpToDate is status.upToDateReplicas. Set only for the new MachineSet, with in-place updates.
	UpToDate *int32 `json:"upToDate"`
	// CanUpdateInPlace is the update extension's response for an old MachineSet.
	CanUpdateInPlace bool `json:"canUpdateInPlace"`
}

// MachineDeploymentAnswer is the spec.replicas of each MachineSet after the reconcile.
type MachineDeploymentAnswer struct {
	New int32 `json:"new"`
	// Old has the same order as the request's Old.
	Old []int32 `json:"old"`
	*Moves
	// Reasons are shown in traces. A reason with a prefix such as "new: " or "old[0]: " is shown only
	// with the write to that MachineSet.
	Reasons []string `json:"reasons,omitempty"`
}

// Moves holds the response fields that are specific to in-place updates.
type Moves struct {
	// Move is true for each old MachineSet that scales down by moving Machines to the new one.
	Move []bool `json:"move"`
	// Acknowledged counts the moved Machines that the new MachineSet's spec.replicas includes,
	// cumulatively.
	Acknowledged int32 `json:"acknowledged"`
}

// Unchanged returns a response that keeps every spec.replicas, for a planner to modify.
func (request MachineDeploymentRequest) Unchanged() MachineDeploymentAnswer {
	response := MachineDeploymentAnswer{New: request.New.Spec, Old: make([]int32, len(request.Old))}
	for i, machineSet := range request.Old {
		response.Old[i] = machineSet.Spec
	}
	if request.Updating != nil {
		response.Moves = &Moves{Move: make([]bool, len(request.Old)), Acknowledged: request.AlreadyAcknowledged}
	}
	return response
}

// Limit is a maxSurge or maxUnavailable value: an integer, or a percentage of spec.replicas.
type Limit struct {
	Value   int32
	Percent bool
}

// UnmarshalJSON parses an integer, or a string such as "25%".
func (limit *Limit) UnmarshalJSON(data []byte) error {
	digits, isPercent := strings.CutSuffix(strings.Trim(string(data), `"`), "%")
	value, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return fmt.Errorf("invalid maxSurge or maxUnavailable %s: expected an integer or a percentage", data)
	}
	*limit = Limit{int32(value), isPercent}
	return nil
}

// String formats the limit for Kubernetes' intstr.Parse.
func (limit Limit) String() string {
	if limit.Percent {
		return strconv.Itoa(int(limit.Value)) + "%"
	}
	return strconv.Itoa(int(limit.Value))
}
