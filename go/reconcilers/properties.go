package reconcilers

import (
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Names of the built-in properties.
const (
	SurgeBound         = "surge-bound"
	AvailabilityFloor  = "availability-floor"
	Converges          = "converges"
	NoPanic            = "no-panic"
	ConstantsUnchanged = "constants-unchanged"
)

// Invariant is a safety property over objects.
type Invariant struct {
	name, description string
	checkState        func(*View) error
	checkWrite        func(before *View, write change) error
}

// NewInvariant returns a property that is violated if check returns an error after any write.
func NewInvariant(name, description string, check func(*View) error) Invariant {
	return Invariant{name: name, description: description, checkState: check}
}

// NewWriteInvariant returns a property that is violated if check returns an error for a
// controller's write to an object of type T. view has the objects before the write. before is nil
// for a creation, and after is nil for a removal.
func NewWriteInvariant[T client.Object](name, description string, check func(view *View, before, after T) error) Invariant {
	return Invariant{name: name, description: description, checkWrite: func(view *View, write change) error {
		if reflect.TypeFor[T]() != reflect.TypeOf(view.server.newObject(write.getObject().GroupVersionKind())) {
			return nil
		}
		return check(view, decodeAs[T](write.before), decodeAs[T](write.after))
	}}
}

// NewAnyWriteInvariant is [NewWriteInvariant] for the writes to objects of every kind.
func NewAnyWriteInvariant(name, description string, check func(view *View, before, after client.Object) error) Invariant {
	return Invariant{name: name, description: description, checkWrite: func(view *View, write change) error {
		var objects [2]client.Object
		for index, stored := range []*storedObject{write.before, write.after} {
			if stored != nil {
				objects[index] = view.server.decodeObject(stored)
			}
		}
		return check(view, objects[0], objects[1])
	}}
}

type violation struct {
	Property string `json:"property"`
	// Excess is the amount by which a bound is violated, or 0.
	Excess  int    `json:"excess,omitzero"`
	Message string `json:"message"`
}

// observation has the results that depend only on the objects.
type observation struct {
	// Unfinished is the reason why the rollout is not complete, or "".
	Unfinished string      `json:"unfinished,omitempty"`
	Violations []violation `json:"violations,omitempty"`
}

func (suite *Suite) observeState(view *View) (result observation) {
	if err := suite.Converged(view); err != nil {
		result.Unfinished = err.Error()
	}
	for _, invariant := range suite.Invariants {
		if invariant.checkState == nil {
			continue
		}
		if err := invariant.checkState(view); err != nil {
			result.Violations = append(result.Violations, violation{Property: invariant.name, Message: err.Error()})
		}
	}
	return result
}

// boundRelaxation loosens the bounds after an edit or a failure, which the controllers may not have
// observed yet. It is reset when the rollout has converged.
type boundRelaxation struct {
	// MaxTotal is the highest replicas + maxSurge that an edit has lowered.
	MaxTotal *int `json:"maxTotal,omitempty"`
	// MinAvailable is the lowest replicas - maxUnavailable that an edit has raised.
	MinAvailable *int `json:"minAvailable,omitempty"`
	// LostCount is the number of available instances that failed, or that the user deleted.
	LostCount int `json:"lostCount,omitzero"`
}

// boundedMetric is a count and its effective bound.
type boundedMetric struct {
	Property string `json:"property"`
	Name     string `json:"name"`
	Value    int    `json:"value"`
	Bound    int    `json:"bound"`
	Formula  string `json:"formula"`
}

// measureBounds returns the total and the available count of instances.
func (suite *Suite) measureBounds(view *View, relaxation boundRelaxation) (total, available boundedMetric) {
	bounds, instances := suite.Bounds(view), suite.Instances(view)
	total = boundedMetric{SurgeBound, "instances", len(instances), bounds.Replicas + bounds.MaxSurge,
		fmt.Sprintf("replicas %d + maxSurge %d", bounds.Replicas, bounds.MaxSurge)}
	available = boundedMetric{AvailabilityFloor, "available", 0, bounds.Replicas - bounds.MaxUnavailable,
		fmt.Sprintf("replicas %d - maxUnavailable %d", bounds.Replicas, bounds.MaxUnavailable)}
	for _, instance := range instances {
		if instance.Phase == Available {
			available.Value++
		}
	}
	if earlier := relaxation.MaxTotal; earlier != nil && *earlier > total.Bound {
		total.Bound, total.Formula = *earlier, "replicas + maxSurge before the edit"
	}
	if earlier := relaxation.MinAvailable; earlier != nil && *earlier < available.Bound {
		available.Bound, available.Formula = *earlier, "replicas - maxUnavailable before the edit"
	}
	if relaxation.LostCount > 0 {
		available.Bound -= relaxation.LostCount
		available.Formula += fmt.Sprintf(" - %d failed or deleted by the user", relaxation.LostCount)
	}
	return total, available
}

// checkWrite returns the properties that write violates, and updates relaxation. before has the
// objects before the write.
func (suite *Suite) checkWrite(before *View, write change, actor Actor, relaxation *boundRelaxation) (violations []violation) {
	if key := write.getObject().key; slices.Contains(suite.ConstantKinds, key.kind) {
		message := fmt.Sprintf("%s changed, but its kind is in the suite's ConstantKinds", key)
		violations = append(violations, violation{Property: ConstantsUnchanged, Message: message})
	}
	for _, invariant := range suite.Invariants {
		if invariant.checkWrite == nil || actor != Controller {
			continue
		}
		if err := invariant.checkWrite(before, write); err != nil {
			violations = append(violations, violation{Property: invariant.name, Message: err.Error()})
		}
	}
	if suite.Bounds == nil {
		return violations
	}
	after := before.withChange(write)
	if actor == User || actor == Failure {
		suite.relaxBounds(before, after, relaxation)
		return violations
	}
	violations = append(violations, suite.checkBounds(before, after, *relaxation)...)
	if *relaxation != (boundRelaxation{}) && suite.Converged(after) == nil {
		*relaxation = boundRelaxation{}
	}
	return violations
}

func (suite *Suite) relaxBounds(before, after *View, relaxation *boundRelaxation) {
	editsOnly := *relaxation
	editsOnly.LostCount = 0
	totalBefore, availableBefore := suite.measureBounds(before, editsOnly)
	total, available := suite.measureBounds(after, editsOnly)
	if total.Bound < totalBefore.Bound {
		relaxation.MaxTotal = &totalBefore.Bound
	}
	if available.Bound > availableBefore.Bound {
		relaxation.MinAvailable = &availableBefore.Bound
	}
	relaxation.LostCount += max(availableBefore.Value-available.Value, 0)
}

func (suite *Suite) checkBounds(before, after *View, relaxation boundRelaxation) (violations []violation) {
	totalBefore, availableBefore := suite.measureBounds(before, relaxation)
	total, available := suite.measureBounds(after, relaxation)
	if excess := total.Value - total.Bound; excess > 0 && total.Value > totalBefore.Value {
		message := fmt.Sprintf("%d instances exist, the maximum is %d (%s)", total.Value, total.Bound, total.Formula)
		violations = append(violations, violation{SurgeBound, excess, message})
	}
	if excess := available.Bound - available.Value; excess > 0 && available.Value < availableBefore.Value {
		message := fmt.Sprintf("%d available, the minimum is %d (%s)", available.Value, available.Bound, available.Formula)
		violations = append(violations, violation{AvailabilityFloor, excess, message})
	}
	return violations
}
