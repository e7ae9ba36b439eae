package reconcilers

import (
	"context"
	"time"
)

// historyScheduler repeats the recorded calls of a reconcile on the objects that they read, which
// restores its local variables, and then continues it on the current objects.
type historyScheduler struct {
	protocol *protocolServer
	task     taskName
	// remaining are the recorded calls that have not been repeated yet.
	remaining []recordedCall
	// isFinished is true if the recorded reconcile returned after its last call.
	isFinished  bool
	isRepeating bool

	request  request
	objects  store
	newCalls []*apiCall
}

func (h *historyScheduler) beginCall(call *apiCall) store {
	if h.isRepeating = len(h.remaining) > 0; h.isRepeating {
		recorded := h.remaining[0]
		if recorded.Name != call.Name {
			h.failNondeterministic(recorded.Name, call.Name)
		}
		h.remaining, call.fault = h.remaining[1:], recorded.Fault
		return h.protocol.resolveObjects(recorded.Objects)
	}
	if h.isFinished {
		h.failNondeterministic("return", call.Name)
	}
	if len(h.newCalls) == 0 {
		call.fault = h.request.Fault
	}
	if call.Cached {
		return h.objects.withKind(h.request.StaleKind, h.protocol.resolveObjects(h.request.StaleObjects))
	}
	return h.objects
}

func (h *historyScheduler) endCall(call *apiCall) {
	if h.isRepeating {
		return
	}
	h.newCalls = append(h.newCalls, call)
	for _, write := range call.changes {
		h.objects = h.objects.withChange(write)
	}
}

func (h *historyScheduler) failNondeterministic(recorded, repeated string) {
	failSuite("reconcile of %s is not deterministic: after the same responses, it continued first with %q and then with %q", h.task, recorded, repeated)
}

// continueReconcile runs r.History in a new reconciler, and returns the calls that follow it.
func (p *protocolServer) continueReconcile(server *apiServer, r request) (answer reconcileAnswer) {
	var h *historyScheduler
	must(runInBubble(p.t, func() {
		ctx, cancel := context.WithCancel(newQuietContext())
		defer cancel()
		// Timers that the setup function starts would fire throughout a later sleep.
		sleepUntil(getClock(r.History[0].Timers))
		controllerName, _ := r.History[0].Task.split()
		reconciler := newController(ctx, newInformerCache(server), controllerName)
		for index, recorded := range r.History {
			clock := getClock(recorded.Timers)
			sleepUntil(clock)
			h = &historyScheduler{
				protocol: p, task: recorded.Task, remaining: recorded.Calls, isFinished: index < len(r.History)-1,
				request: r, objects: p.resolveObjects(r.Objects),
			}
			e := &execution{scheduler: h, task: recorded.Task, payload: recorded.Payload, createdCount: recorded.CreatedCount, clock: clock, staleKind: recorded.StaleKind}
			if answer.Result = server.runReconcile(e, reconciler); len(h.remaining) > 0 {
				h.failNondeterministic(h.remaining[0].Name, "return")
			}
			time.Sleep(reconcileInterval)
		}
	}))
	for _, call := range h.newCalls {
		answer.Calls = append(answer.Calls, callAnswer{call, p.shareChanges(call.changes)})
	}
	return answer
}
