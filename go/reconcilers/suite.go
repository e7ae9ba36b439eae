// Package reconcilers checks real controller-runtime reconcilers with rollcheck.
//
// A [Suite] names the controllers, their environment and the properties. rollcheck searches the
// interleavings of their API calls, and this package runs each reconcile that the search needs
// against an in-memory API server. See docs/reconcilers.md.
package reconcilers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// StartTime is the fake clock's value in the initial state.
var StartTime = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// TimerInterval is the duration by which each timer advances the fake clock.
const TimerInterval = time.Hour

// Suite is a set of controllers, and the scenarios in which they are checked.
type Suite struct {
	// Name prefixes the scenario names in reports.
	Name string
	// Scheme has every kind that the controllers use. Register a kind without a Go type as
	// unstructured.Unstructured.
	Scheme *runtime.Scheme
	// Controllers maps a display name to the function that creates that controller.
	Controllers map[string]SetupFunc
	// Webhooks default and validate each write, in order.
	Webhooks []Webhook
	// Environment has the rules of everything that is not under test, such as [Pods]. Garbage
	// collection is always included.
	Environment []Rule

	// Instances lists the pods or Machines that Bounds applies to.
	Instances func(*View) []Instance
	// Bounds enables surge-bound and availability-floor. It requires Instances.
	Bounds func(*View) Bounds
	// Converged returns nil if the rollout is complete, or else the reason why it is not.
	Converged func(*View) error
	// Invariants are additional safety properties.
	Invariants []Invariant

	Scenarios []Scenario

	// ConstantKinds are kinds that do not change after the setup, which the property
	// constants-unchanged checks. A reconcile is not preempted before it reads one.
	ConstantKinds []string
	// ClusterScopedKinds lists the custom kinds that have no namespace.
	ClusterScopedKinds []string
	// Assumptions are printed with each verdict.
	Assumptions []string
}

// SetupFunc creates a reconciler and adds exactly one controller to the manager, usually with
// SetupWithManager. It is called for every reconcile of the search, so it must not share mutable
// state between calls.
type SetupFunc func(context.Context, manager.Manager) error

// Scenario is one search: starting objects, user edits and fault budgets.
type Scenario struct {
	Name string
	// Replicas is passed to Objects. The model key `replicas` overrides it.
	Replicas int32
	// Objects returns the objects that exist before any controller runs. The controllers and the
	// environment then run until they are quiescent, and the result is the initial state.
	Objects func(replicas int32) []client.Object
	// Edits occur in order, each at any time.
	Edits []Edit
	// Environment and Webhooks are appended to the suite's.
	Environment []Rule
	Webhooks    []Webhook
	// Configure sets process-wide state for this scenario, such as feature gates. It may be nil.
	Configure func()
	// Faults bounds the faults in one execution.
	Faults Faults
	// Preemptions bounds how often a reconcile is suspended between two API calls. nil explores
	// every interleaving, and 0 makes each reconcile atomic.
	Preemptions *int
	// ProcessMemory keeps each reconciler between reconciles, until a restart. By default the search
	// creates a new one for each reconcile, which is a legal restart and needs far fewer states.
	ProcessMemory bool
	// IdleFirst runs a queued reconcile that would change nothing before any other step. That
	// removes most states of a suite with many keys, and the schedules in which such a reconcile is
	// delayed, fails or is preempted.
	IdleFirst bool
	// Violates lists the properties that are expected to be violated. [Suite.Check] fails unless
	// exactly these are.
	Violates []string
	// Assumptions are appended to the suite's.
	Assumptions []string
}

// Faults has the maximum number of each fault in one execution.
type Faults struct {
	// APIErrors fail one API call, either before or after it takes effect.
	APIErrors int `json:"apiErrors"`
	// Conflicts reject a write that has a resourceVersion.
	Conflicts int `json:"conflicts"`
	// Crashes restart the process directly after a write.
	Crashes int `json:"crashes"`
	// Restarts restart the process between steps, which enqueues every object.
	Restarts int `json:"restarts"`
	// StaleCaches suspend the informer of one kind for any number of steps.
	StaleCaches int `json:"staleCaches"`
	// Failures apply a rule created with [NewFailure].
	Failures int `json:"failures"`
	// Timers advance the clock by [TimerInterval]. Unlike the other faults, each eventually occurs.
	Timers int `json:"timers"`
}

// Instance is one unit of a rollout, such as a pod or a Machine.
type Instance struct {
	Name string `json:"name"`
	// Group is the instance's column in a trace, such as its revision.
	Group string `json:"group"`
	Phase Phase  `json:"phase"`
}

// Phase is the lifecycle phase of an [Instance].
type Phase string

// Only Available instances count for availability-floor. All phases count for surge-bound.
const (
	Available   Phase = "ready"
	Starting    Phase = "starting"
	Updating    Phase = "updating"
	Failed      Phase = "failed"
	Terminating Phase = "leaving"
)

// Bounds are the resolved limits of a rollout.
type Bounds struct {
	Replicas       int `json:"replicas"`
	MaxSurge       int `json:"maxSurge"`
	MaxUnavailable int `json:"maxUnavailable"`
}

func (scenario *Scenario) configureProcess() {
	if scenario.Configure != nil {
		scenario.Configure()
	}
}
