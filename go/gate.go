package rollcheck

import (
	"os"
	"slices"
	"strings"
	"testing"

	"rollcheck/internal/harness"
)

// ServeIfAsked calls [Roles.Main] if rollcheck started this process, and otherwise does nothing.
// Call it from an init function, so that `rollcheck diff` can use the test binary without running
// TestMain. It does nothing if the binary has to write a coverage profile, which needs TestMain.
func (roles Roles) ServeIfAsked() {
	isCoverageFlag := func(argument string) bool { return strings.HasPrefix(argument, "-test.coverprofile") }
	if harness.GetRole() != "" && !slices.ContainsFunc(os.Args, isCoverageFlag) {
		roles.Main()
	}
}

// Gate builds this test at the base revision and in the working tree, and fails unless `rollcheck
// diff` of the two exits with 0. arguments are additional flags and paths for that command.
//
// The base revision is $ROLLCHECK_BASE, or else the merge base of HEAD and the remote's default
// branch. The executable is $ROLLCHECK, or rollcheck from PATH if that variable is empty.
func (roles Roles) Gate(t testing.TB, arguments ...string) {
	t.Helper()
	roles.serveInTest(t)
	harness.RunGate(t, roles.formatNames(), arguments)
}

// CompareWithBuiltIn is [Roles.Gate] with the built-in planners of the same names as the base.
func (roles Roles) CompareWithBuiltIn(t testing.TB, arguments ...string) {
	t.Helper()
	roles.serveInTest(t)
	testBinary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	harness.RunRollcheck(t, []string{"diff", roles.formatNames(), "cmd:" + harness.FormatCommand(t, testBinary)}, arguments)
}

// serveInTest serves requests and then ends the test, if rollcheck started this process.
func (roles Roles) serveInTest(t testing.TB) {
	if harness.GetRole() == "" {
		return
	}
	if err := roles.serveRole(); err != nil {
		t.Fatal(err)
	}
	t.SkipNow()
}
