package reconcilers

import "time"

// runningReconcile is a reconcile of a simulation. It has its own goroutine, which blocks before
// each API call until the simulation resumes it.
type runningReconcile struct {
	simulation *simulation
	execution  *execution
	// pendingCall is the call that the goroutine is blocked at, or nil after Reconcile returned.
	pendingCall *apiCall
	result      reconcileResult
	hasWritten  bool
	// restoreNames is set while the reconcile is suspended.
	restoreNames func()

	resumed chan struct{}
	// yielded receives the error of the suite, if any, when the goroutine blocks or returns.
	yielded chan error
}

func (r *runningReconcile) beginCall(call *apiCall) store {
	r.pendingCall = call
	r.yielded <- nil
	<-r.resumed
	if call.Cached {
		return r.simulation.getCachedObjects()
	}
	return r.simulation.objects
}

func (r *runningReconcile) endCall(call *apiCall) {
	r.hasWritten = r.hasWritten || len(call.changes) > 0
	r.simulation.commitChanges(call.changes, Controller)
}

// executeCall runs the pending call, and the reconciler's code up to the next one.
func (r *runningReconcile) executeCall(fault callFault) {
	if r.restoreNames != nil {
		r.restoreNames()
	}
	r.simulation.server.current, r.pendingCall.fault, r.restoreNames = r.execution, fault, nil
	r.resumed <- struct{}{}
	must(<-r.yielded)
}

// selectReconciler returns the reconciler for the next reconcile of task, and advances the clock.
func (s *simulation) selectReconciler(name taskName, task *taskState) controllerHandle {
	controllerName, _ := name.split()
	interval := reconcileInterval
	if s.isInSetup {
		time.Sleep(interval)
		return s.watches.controllers[controllerName]
	}
	if task.reconciler == nil {
		task.reconciler, interval = new(newController(newQuietContext(), newInformerCache(s.server), controllerName)), time.Second
	}
	time.Sleep(interval)
	return *task.reconciler
}

func (s *simulation) startReconcile(name taskName, task *taskState) {
	reconciler := s.selectReconciler(name, task)
	r := &runningReconcile{simulation: s, resumed: make(chan struct{}), yielded: make(chan error)}
	r.execution = &execution{scheduler: r, task: name, payload: task.queue[0], createdCount: task.createdCount, clock: s.clock, staleKind: s.staleKind}
	task.queue, task.running = task.queue[1:], r
	go func() {
		err := catchPanic(func() { r.result = s.server.runReconcile(r.execution, reconciler) })
		r.pendingCall = nil
		r.yielded <- err
	}()
	must(<-r.yielded)
}

// skipCalls starts or resumes the reconcile of an owed task, and executes up to count calls. It
// returns the name of the next call, or "" if there is none.
func (s *simulation) skipCalls(name taskName, count int) string {
	task := s.tasks[name]
	if task.running == nil {
		s.startReconcile(name, task)
	}
	for ; task.running.pendingCall != nil; count-- {
		if count == 0 {
			return task.running.pendingCall.Name
		}
		task.running.executeCall("")
	}
	return ""
}

// advanceReconcile starts or resumes a reconcile, and runs it to the call step.Target. It runs to
// the end if there is no such call.
func (s *simulation) advanceReconcile(step Step) bool {
	name := taskName(step.Subject)
	task := s.tasks[name]
	switch {
	case task == nil || task.running == nil && len(task.queue) == 0:
		return false
	case task.running == nil:
		s.startReconcile(name, task)
	}
	r := task.running
	for r.pendingCall != nil && r.pendingCall.Name != step.Target {
		r.executeCall("")
	}
	if r.pendingCall != nil && step.Type == stepCrash {
		r.executeCall("")
	} else if r.pendingCall != nil && step.Type != stepReconcile {
		r.executeCall(callFault(step.Type))
	}

	task.createdCount = r.execution.createdCount
	if step.Type == stepCrash {
		s.restartProcess()
	} else if r.pendingCall == nil {
		s.finishReconcile(name, task)
	} else if r.restoreNames == nil {
		r.restoreNames = r.execution.saveNameGenerator()
	}
	return true
}

func (s *simulation) finishReconcile(name taskName, task *taskState) {
	r := task.running
	task.running, task.lastError = nil, ""
	if r.result.Requeue {
		task.lastError = r.result.Error
		s.enqueueTasks([]queueItem{{name, r.execution.payload}})
	}
	s.record.result = &r.result
	if r.result.Panic != "" {
		message := "reconcile of " + string(name) + " panicked: " + r.result.Panic
		s.record.violations = append(s.record.violations, violation{Property: NoPanic, Message: message})
	}
	// A restart would also refresh the cache, so a reconciler that has written outlives a stale one.
	task.hasStaleWrites = s.staleKind != "" && (task.hasStaleWrites || r.hasWritten)
	if !s.keepsMemory && !task.hasStaleWrites {
		task.reconciler = nil
	}
}
