package gate

import (
	"testing"

	"planner"
	"rollcheck"
)

func TestRollouts(t *testing.T) {
	rollcheck.Roles{"capi-rolling": rollcheck.Handle(planner.Plan)}.Gate(t)
}
