package rollcheck

// MachineSetRequest is the input of the role capi-machineset: a MachineSet and its Machines.
type MachineSetRequest struct {
	Spec          int32         `json:"spec"`
	Machines      Machines      `json:"machines"`
	DeletionOrder DeletionOrder `json:"deletionOrder"`
	// Current is true if the MachineSet's revision annotation equals its MachineDeployment's.
	Current bool `json:"current"`
	// NoCreate is the disable-machine-create annotation.
	NoCreate     bool     `json:"noCreate"`
	CannotCreate Obstacle `json:"cannotCreate,omitempty"`
	// ReadyBeforeAvailable is true if starting Machines are Ready but minReadySeconds has not elapsed.
	ReadyBeforeAvailable bool `json:"readyBeforeAvailable"`
	// InPlace is nil without in-place updates.
	InPlace *InPlace `json:"inPlace"`
}

// Machines counts a MachineSet's Machines by phase. The counts are disjoint.
type Machines struct {
	// Starting Machines have never been available. Failed Machines are no longer available.
	Starting  int32 `json:"starting"`
	Available int32 `json:"available"`
	Failed    int32 `json:"failed"`
	// Deleting and DeletingAvailable Machines have a deletionTimestamp. The latter still report
	// Available=True.
	Deleting          int32 `json:"deleting"`
	DeletingAvailable int32 `json:"deletingAvailable"`
}

// DeletionOrder is the assumption about the deletion priority of Machines.
type DeletionOrder string

const (
	// UnhealthyFirst gives starting and failed Machines the deletion priority of unhealthy ones.
	UnhealthyFirst DeletionOrder = "unhealthy-first"
	// AnyOrder lets any Machine have the highest priority, because of the delete-machine annotation or
	// because a failed Machine's Node is only unreachable.
	AnyOrder DeletionOrder = "any"
)

// Obstacle is the reason why a MachineSet cannot create Machines. It is empty if it can.
type Obstacle string

const (
	// Preflight means that a preflight check fails.
	Preflight Obstacle = "preflight"
	// Template means that the infrastructure template cannot be cloned.
	Template Obstacle = "template"
)

// InPlace is the in-place update state of a MachineSet.
type InPlace struct {
	// Disjoint subsets of the starting Machines, all moved to this MachineSet.
	PendingAcknowledge int32 `json:"pendingAcknowledge"`
	Acknowledged       int32 `json:"acknowledged"`
	Updating           int32 `json:"updating"`
	// Receives is the receive-machines-from annotation.
	Receives bool   `json:"receives"`
	Move     Target `json:"move,omitempty"`
	// Doomed counts the failed and never-ready Machines that are marked for remediation.
	Doomed int32 `json:"doomed"`
	// MovableStarting counts the starting Machines that may or may not have a Node yet.
	MovableStarting int32 `json:"movableStarting"`
}

// Target is whether the MachineSet named by the move-machines-to annotation accepts this
// MachineSet's Machines. It is empty without that annotation.
type Target string

// The values of a Target.
const (
	Accepted Target = "accepted"
	Refused  Target = "refused"
)

// MachineSetAnswer is the result of one reconcile of the MachineSet controller.
type MachineSetAnswer struct {
	Status Status `json:"status"`
	Create int32  `json:"create"`
	// Remove lists the alternative selections of Machines that the reconcile may delete.
	Remove []Removal `json:"remove,omitempty"`
	// Move is true if the available and starting Machines in Remove are moved, not deleted.
	Move bool `json:"move,omitempty"`
	// Remediate is true if the reconcile would delete a failed Machine that a MachineHealthCheck has
	// marked.
	Remediate bool     `json:"remediate,omitempty"`
	Reasons   []string `json:"reasons,omitempty"`
}

// Status is the status that a reconcile writes. It includes the Machines that the reconcile moves.
type Status struct {
	Replicas  int32 `json:"replicas"`
	Ready     int32 `json:"ready"`
	Available int32 `json:"available"`
	// UpToDate is set only with in-place updates.
	UpToDate int32 `json:"upToDate,omitempty"`
	// Unobserved is true if status.observedGeneration was not updated.
	Unobserved bool `json:"unobserved,omitempty"`
}

// Removal is a selection of Machines that have no deletionTimestamp yet.
type Removal struct {
	Available int32 `json:"available"`
	Starting  int32 `json:"starting"`
	Failed    int32 `json:"failed"`
}
