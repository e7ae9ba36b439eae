package reconcilers

import "encoding/json"

// request is one line from rollcheck. docs/reconciler-protocol.md describes each type.
type request struct {
	Type     string `json:"type"`
	Scenario string `json:"scenario"`
	Replicas int32  `json:"replicas"`
	// Definitions are the objects whose IDs this process has not sent or received yet.
	Definitions []json.RawMessage `json:"definitions"`
	Objects     []objectID        `json:"objects"`
	// Timers is the number of timers that have fired.
	Timers int `json:"timers"`

	// History ends with the reconcile to continue. The earlier ones ran in the same reconciler.
	History []recordedReconcile `json:"history"`
	// Fault applies to the first call after History.
	Fault callFault `json:"fault"`
	// StaleKind, if not empty, is the kind whose informer has StaleObjects.
	StaleKind    string     `json:"staleKind"`
	StaleObjects []objectID `json:"staleObjects"`

	// Index selects the rule or the edit.
	Index   int      `json:"index"`
	Subject objectID `json:"subject"`

	Write      changeIDs       `json:"write"`
	Actor      Actor           `json:"actor"`
	Relaxation boundRelaxation `json:"relaxation"`

	// Step is nil to start a replay.
	Step          *Step `json:"step"`
	ProcessMemory bool  `json:"processMemory"`
}

type recordedReconcile struct {
	Task         taskName       `json:"task"`
	Payload      string         `json:"payload"`
	CreatedCount int            `json:"createdCount"`
	Timers       int            `json:"timers"`
	StaleKind    string         `json:"staleKind"`
	Calls        []recordedCall `json:"calls"`
}

type recordedCall struct {
	Name  string    `json:"name"`
	Fault callFault `json:"fault"`
	// Objects are those that the call read.
	Objects []objectID `json:"objects"`
}

// changeIDs is a change in which 0 means that the object does not exist.
type changeIDs [2]objectID

// response is one line to rollcheck.
type response struct {
	Error       string            `json:"error,omitempty"`
	Definitions []json.RawMessage `json:"definitions,omitempty"`
	// Reads are the reads that Answer depends on.
	Reads  []selector `json:"reads,omitempty"`
	Answer any        `json:"answer"`
}

// modelFile is a scenario as a rollcheck model.
type modelFile struct {
	System        string            `json:"system"`
	Name          string            `json:"name"`
	Scenario      string            `json:"scenario"`
	Replicas      int32             `json:"replicas"`
	Faults        Faults            `json:"faults"`
	Preemptions   *int              `json:"preemptions,omitempty"`
	ProcessMemory bool              `json:"processMemory"`
	IdleFirst     bool              `json:"idleFirst"`
	Expect        map[string]string `json:"expect,omitempty"`
}

type setupAnswer struct {
	Objects       []objectID            `json:"objects,omitempty"`
	Tasks         []taskDescription     `json:"tasks,omitempty"`
	Rules         []ruleDescription     `json:"rules,omitempty"`
	Edits         []string              `json:"edits,omitempty"`
	Invariants    []propertyDescription `json:"invariants,omitempty"`
	HasBounds     bool                  `json:"hasBounds"`
	ConstantKinds []string              `json:"constantKinds,omitempty"`
	Assumptions   []string              `json:"assumptions,omitempty"`
}

type taskDescription struct {
	Name         taskName `json:"name"`
	Queue        []string `json:"queue,omitempty"`
	CreatedCount int      `json:"createdCount"`
}

type ruleDescription struct {
	Name  string `json:"name"`
	Kind  string `json:"kind,omitempty"`
	Actor Actor  `json:"actor"`
}

type propertyDescription struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

type reconcileAnswer struct {
	Calls  []callAnswer    `json:"calls,omitempty"`
	Result reconcileResult `json:"result"`
}

type callAnswer struct {
	*apiCall
	Writes []changeIDs `json:"writes,omitempty"`
}

type writeAnswer struct {
	Violations []violation     `json:"violations,omitempty"`
	Relaxation boundRelaxation `json:"relaxation"`
}

// replayAnswer describes one step on objects with real metadata, and the state after it.
type replayAnswer struct {
	Enabled bool `json:"enabled"`
	// Writes has the JSON of the object before and after each write.
	Writes     [][2]json.RawMessage `json:"writes,omitempty"`
	Result     *reconcileResult     `json:"result,omitempty"`
	Violations []violation          `json:"violations,omitempty"`
	Instances  []Instance           `json:"instances,omitempty"`
	Metrics    []boundedMetric      `json:"metrics,omitempty"`
	Diagnosis  []string             `json:"diagnosis,omitempty"`
}
