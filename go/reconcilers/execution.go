package reconcilers

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// maxCallsPerReconcile detects a reconcile that polls the API server in an endless loop.
const maxCallsPerReconcile = 10_000

// taskName identifies a work queue entry, as "CONTROLLER NAMESPACE/NAME".
type taskName string

func (task taskName) split() (controller string, request reconcile.Request) {
	controller, key, _ := strings.CutLast(string(task), " ")
	namespace, name, _ := strings.Cut(key, string(types.Separator))
	return controller, reconcile.Request{Namespace: namespace, Name: name}
}

// callFault is the fault that is injected into one API call, or "".
type callFault string

const (
	// faultError fails the call before it takes effect.
	faultError callFault = "error"
	// faultTimeout fails the call after it takes effect.
	faultTimeout  callFault = "timeout"
	faultConflict callFault = "conflict"
)

// apiCall is one request of a reconciler.
type apiCall struct {
	// Name is unique within the reconcile, such as "patch Machine/a/status #2".
	Name string `json:"name"`
	// Cached is true for a read from the informer cache.
	Cached bool `json:"cached,omitzero"`
	// Constant is true for a read of one of Suite.ConstantKinds.
	Constant bool `json:"constant,omitzero"`
	// Conditional is true for a write that has a resourceVersion.
	Conditional bool       `json:"conditional,omitzero"`
	Reads       []selector `json:"reads,omitempty"`
	changes     []change
	fault       callFault
}

// reconcileResult is the outcome of Reconcile.
type reconcileResult struct {
	// Requeue is true if the key is reconciled again without a new event.
	Requeue bool   `json:"requeue,omitzero"`
	Error   string `json:"error,omitempty"`
	// Panic has the panic value, the file and the line.
	Panic string `json:"panic,omitempty"`
}

// callScheduler connects an execution to the search or to a simulation.
type callScheduler interface {
	// beginCall returns the objects that call operates on, and sets its fault. It may block.
	beginCall(call *apiCall) store
	endCall(call *apiCall)
}

// execution is one call of Reconcile.
type execution struct {
	scheduler callScheduler
	task      taskName
	// payload is the queueItem's.
	payload string
	// createdCount is the number of objects that task has created. It seeds generated names.
	createdCount int
	// clock is the time of the most recent timer.
	clock time.Time
	// staleKind is the kind whose informer was stale when the reconcile started, or "".
	staleKind string

	// semaphore serializes concurrent calls. Unlike a mutex, it lets the fake clock advance.
	semaphore   chan struct{}
	occurrences map[string]int
	callCount   int
}

// editorKey is the context key of the editor that a webhook's own reads use.
type editorKey struct{}

// serveCall runs handle for one API call of the current execution, unless a fault prevents it.
func (s *apiServer) serveCall(ctx context.Context, call *apiCall, handle func(*Editor) error) (err error) {
	if editor, ok := ctx.Value(editorKey{}).(*Editor); ok {
		return handle(editor)
	}
	e := s.current
	if e == nil {
		failSuite("API call %q was made outside of a reconcile or an event handler", call.Name)
	}
	e.semaphore <- struct{}{}
	defer func() { <-e.semaphore }()
	if e.callCount++; e.callCount > maxCallsPerReconcile {
		failSuite("reconcile of %s did not return after %d API calls; the last is %q", e.task, maxCallsPerReconcile, call.Name)
	}
	if e.occurrences[call.Name]++; e.occurrences[call.Name] > 1 {
		call.Name = fmt.Sprintf("%s #%d", call.Name, e.occurrences[call.Name])
	}

	editor := &Editor{View: s.newView(e.scheduler.beginCall(call), e.clock), createdCount: e.createdCount}
	switch call.fault {
	case faultError:
		err = apierrors.NewInternalError(errors.New("injected fault"))
	case faultConflict:
		err = apierrors.NewConflict(schema.GroupResource{}, call.Name, errors.New("injected fault"))
	case faultTimeout:
		_ = handle(editor)
		err = apierrors.NewTimeoutError("injected fault", 0)
	default:
		err = handle(editor)
	}
	call.Reads, call.changes = *editor.reads, editor.changes
	if slices.ContainsFunc(call.changes, func(c change) bool { return c.before == nil }) {
		e.createdCount++
		e.seedNames()
	}
	e.scheduler.endCall(call)
	return err
}

// runReconcile makes e the current execution, and calls reconciler.
func (s *apiServer) runReconcile(e *execution, reconciler controllerHandle) (result reconcileResult) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case suiteError:
			panic(value)
		default:
			result = reconcileResult{Requeue: true, Panic: fmt.Sprintf("%v at %s", value, findPanicLocation())}
		}
	}()
	e.semaphore, e.occurrences = make(chan struct{}, 1), map[string]int{}
	e.seedNames()
	s.current = e
	returned, err := reconciler.callReconcile(queueItem{e.task, e.payload})
	if err != nil {
		return reconcileResult{Requeue: !errors.Is(err, reconcile.TerminalError(nil)), Error: err.Error()}
	}
	return reconcileResult{Requeue: !returned.IsZero()}
}

// seedNames makes the names from apimachinery's random generator a function of the reconcile key
// and createdCount, so that they are the same in every interleaving and build.
func (e *execution) seedNames() { utilrand.Seed(int64(computeHash(e.task, e.createdCount))) }

// saveNameGenerator returns a function that restores the generator's position, after other
// reconciles have used it. The generator has no accessor for its state, so this searches for it.
func (e *execution) saveNameGenerator() (restore func()) {
	const maxPosition = 1 << 16
	next, position := utilrand.Int(), 0
	for e.seedNames(); position < maxPosition && utilrand.Int() != next; {
		position++
	}
	return func() {
		e.seedNames()
		for range position {
			utilrand.Int()
		}
	}
}

// findPanicLocation returns the function, file and line of the first panic on the current stack.
// It must be called from a deferred function.
func findPanicLocation() (location string) {
	counters := make([]uintptr, 256)
	frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters)])
	isPanicking := false
	for hasMore := true; hasMore; {
		var frame runtime.Frame
		frame, hasMore = frames.Next()
		isRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if isPanicking && !isRuntime {
			location = fmt.Sprintf("%s:%d in %s", path.Base(frame.File), frame.Line, path.Base(frame.Function))
		}
		// controller-runtime panics again with the same value, so the last match is the original.
		isPanicking = frame.Function == "runtime.gopanic" || isPanicking && isRuntime
	}
	return location
}
