package reconcilers

import (
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Actor is the origin of a write.
type Actor string

// The bounds apply to writes by a Controller or the Environment. A write by the User or a Failure
// relaxes them until the rollout has converged again.
const (
	Controller  Actor = "controller"
	Environment Actor = "environment"
	User        Actor = "user"
	Failure     Actor = "failure"
)

// Rule is one atomic step of the environment, for any one object of a kind. It is enabled for an
// object if it would change something.
type Rule struct {
	name  string
	actor Actor
	// prototype has the type that the rule applies to. nil matches every kind.
	prototype client.Object
	apply     func(*Editor, *storedObject)
}

// NewRule returns a rule that eventually occurs if it stays enabled. apply may modify object, which
// is then saved. name is a phrase that follows the object's name in a trace, such as "becomes ready".
func NewRule[T client.Object](name string, apply func(editor *Editor, object T)) Rule {
	return Rule{name, Environment, newObject[T](), func(editor *Editor, stored *storedObject) {
		object := decodeAs[T](stored)
		apply(editor, object)
		if !reflect.DeepEqual(object, decodeAs[T](stored)) {
			editor.Update(object)
		}
	}}
}

// NewFailure is [NewRule] for a step that need not occur, and counts against [Faults].Failures.
func NewFailure[T client.Object](name string, apply func(editor *Editor, object T)) Rule {
	rule := NewRule(name, apply)
	rule.actor = Failure
	return rule
}

// NewUserRule is [NewRule] for a step that the user eventually takes, such as deleting an outdated
// instance under an OnDelete strategy.
func NewUserRule[T client.Object](name string, apply func(editor *Editor, object T)) Rule {
	rule := NewRule(name, apply)
	rule.actor = User
	return rule
}

// Edit is one atomic change by the user.
type Edit struct {
	// Name is a phrase such as "changes the template".
	Name  string
	Apply func(*Editor)
}

// NewEdit returns an edit that applies update to every object of type T.
func NewEdit[T client.Object](name string, update func(T)) Edit {
	return Edit{name, func(editor *Editor) {
		for _, object := range editor.List[T]() {
			update(object)
			editor.Update(object)
		}
	}}
}
