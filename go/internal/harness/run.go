// Package harness builds test binaries, and runs rollcheck on them from go test.
package harness

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// RoleVariable holds the role for which rollcheck started this process.
const RoleVariable = "ROLLCHECK_PLANNER"

// GetRole returns the role for which rollcheck started this process, or "".
func GetRole() string { return os.Getenv(RoleVariable) }

// GetExecutable returns the rollcheck command.
func GetExecutable() string { return cmp.Or(os.Getenv("ROLLCHECK"), "rollcheck") }

// TakeStdout returns stdout, and redirects os.Stdout to stderr so that a controller's output is not
// parsed as a response.
func TakeStdout() *os.File {
	stdout := os.Stdout
	os.Stdout = os.Stderr
	return stdout
}

// FormatCommand returns the shell command that runs only the current test in testBinary.
func FormatCommand(t testing.TB, testBinary string) string {
	var patterns []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	return quoteForShell(testBinary) + " -test.run=" + quoteForShell(strings.Join(patterns, "/"))
}

// ListArguments returns arguments, followed by those after `-args --` on the go test command line.
func ListArguments(arguments []string) []string { return slices.Concat(arguments, flag.Args()) }

// RunRollcheck runs rollcheck with command and [ListArguments], and fails the test unless it exits
// with 0. variables are added to its environment.
func RunRollcheck(t testing.TB, command, arguments []string, variables ...string) {
	t.Helper()
	arguments = ListArguments(arguments)
	for _, argument := range arguments {
		// go test invalidates a cached result only for files that the test process accessed.
		_, _ = os.Stat(argument)
	}
	process := exec.Command(GetExecutable(), slices.Concat(command, buildTimeoutFlag(t, arguments), arguments)...)
	process.Env = append(os.Environ(), variables...)
	output, err := process.CombinedOutput()
	switch _, hasExited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		t.Logf("\n%s", output)
	case hasExited:
		t.Fatalf("rollcheck %s: %v\n%s", command[0], err, output)
	default:
		t.Fatalf("%v\nAdd rollcheck to PATH, or set $ROLLCHECK to its path.", err)
	}
}

// buildTimeoutFlag returns a --timeout flag for 90% of the time until the test's deadline, so that
// rollcheck reports partial results. It returns nil if there is no deadline or arguments has the
// flag.
func buildTimeoutFlag(t testing.TB, arguments []string) []string {
	isTimeoutFlag := func(argument string) bool { return strings.HasPrefix(argument, "--timeout") }
	if test, ok := t.(*testing.T); ok && !slices.ContainsFunc(arguments, isTimeoutFlag) {
		if deadline, ok := test.Deadline(); ok {
			return []string{fmt.Sprintf("--timeout=%ds", max(time.Until(deadline)*9/10/time.Second, 1))}
		}
	}
	return nil
}

func quoteForShell(argument string) string {
	if regexp.MustCompile(`^[\w/.-]+$`).MatchString(argument) {
		return argument
	}
	return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
}

// readOutput runs a command, and returns its stdout. The error includes its stderr.
func readOutput(command *exec.Cmd) (string, error) {
	output, err := command.Output()
	if exitError, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command.Args[:2], " "), err, exitError.Stderr)
	}
	return string(output), err
}

// mustRun returns the stdout of a command without the final newline, or fails the test.
func mustRun(t testing.TB, name string, arguments ...string) string {
	t.Helper()
	output, err := readOutput(exec.Command(name, arguments...))
	failOnError(t, err)
	return strings.TrimSuffix(output, "\n")
}

func failOnError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
