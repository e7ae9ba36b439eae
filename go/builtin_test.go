package rollcheck

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

var roles = Roles{"capi-rolling": Handle(replaceOneAtATime)}

func init() { roles.ServeIfAsked() }

// replaceOneAtATime is a planner with the fault that $FAULT selects, if any.
func replaceOneAtATime(request MachineDeploymentRequest) (MachineDeploymentAnswer, error) {
	fmt.Println("unrelated output on stdout")
	response, old := request.Unchanged(), request.Old[0]
	switch fault := os.Getenv("FAULT"); {
	case fault == "panic":
		panic("injected")
	case fault == "excess-surge":
		response.New = request.Replicas
	case response.New+old.Replicas <= request.Replicas:
		response.New = min(response.New+1, request.Replicas)
	}
	response.Old[0] = min(old.Spec, request.Replicas-request.New.Available)
	return response, nil
}

// fatalRecorder is a testing.TB that records the message of Fatal or Fatalf.
type fatalRecorder struct {
	testing.TB
	message string
}

func (f *fatalRecorder) Fatal(values ...any) { f.Fatalf("%s", fmt.Sprint(values...)) }

func (f *fatalRecorder) Fatalf(format string, values ...any) {
	f.message = fmt.Sprintf(format, values...)
	runtime.Goexit()
}

func expectFailure(t *testing.T, expected string, arguments ...string) {
	t.Helper()
	recorder, done := &fatalRecorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		roles.CompareWithBuiltIn(recorder, arguments...)
	}()
	<-done
	if !strings.Contains(recorder.message, expected) {
		t.Errorf("expected a failure containing %q, got %q", expected, recorder.message)
	}
}

func TestCompareWithBuiltInPassesCorrectPlanner(t *testing.T) {
	roles.CompareWithBuiltIn(t, "testdata/small.yaml")
}

func TestCompareWithBuiltInFailsFaultyPlanner(t *testing.T) {
	for fault, expected := range map[string]string{"excess-surge": "surge-bound", "panic": "panic: injected"} {
		t.Setenv("FAULT", fault)
		expectFailure(t, expected, "testdata/small.yaml")
	}
}

func TestCompareWithBuiltInFailsOnErrorOrIncompleteSearch(t *testing.T) {
	expectFailure(t, "exit status 2", "testdata/missing.yaml")
	expectFailure(t, "exit status 3", "testdata/small.yaml", "--max-states=2")

	t.Setenv("ROLLCHECK", "testdata/missing")
	expectFailure(t, "Add rollcheck to PATH")
}
