package reconcilers

import (
	"cmp"
	"maps"
	"slices"
)

// watchSet maps events to reconcile keys, with the sources, predicates and handlers that the
// controllers' own setup functions register.
type watchSet struct {
	cache *informerCache
	// controllers are started, but their workers never receive a key. They run the reconciles of the
	// setup, so that they also have the watches that a reconcile adds.
	controllers map[string]controllerHandle
	// drainQueues has a function for each controller that removes and returns its queued items.
	drainQueues []func() []queueItem
}

// newWatchSet starts the controllers. It must be called in a synctest bubble, which the result
// must not leave.
func newWatchSet(server *apiServer) *watchSet {
	watches := &watchSet{cache: newInformerCache(server), controllers: map[string]controllerHandle{}}
	for _, name := range slices.Sorted(maps.Keys(server.suite.Controllers)) {
		watches.controllers[name] = newController(newQuietContext(), watches.cache, name)
		watches.drainQueues = append(watches.drainQueues, watches.controllers[name].startWatches(name))
	}
	return watches
}

// mapEvent returns the sorted items that event enqueues. Map functions read from cached.
func (w *watchSet) mapEvent(cached *View, event change) []queueItem {
	return w.collectTasks(cached, func() { w.cache.deliverEvent(event, false) })
}

// mapInitialList returns the sorted items that a process enqueues when it starts.
func (w *watchSet) mapInitialList(cached *View) []queueItem {
	return w.collectTasks(cached, func() {
		for _, object := range cached.selectObjects(selector{}) {
			w.cache.deliverEvent(change{after: object}, true)
		}
	})
}

func (w *watchSet) collectTasks(cached *View, deliverEvents func()) []queueItem {
	server := w.cache.server
	defer func(interrupted *execution) { server.current = interrupted }(server.current)
	server.current = &execution{
		scheduler: viewScheduler{cached}, task: "an event handler",
		semaphore: make(chan struct{}, 1), occurrences: map[string]int{},
	}
	deliverEvents()
	var items []queueItem
	for _, drainQueue := range w.drainQueues {
		items = append(items, drainQueue()...)
	}
	// Handlers are registered concurrently, so their order is arbitrary.
	slices.SortFunc(items, func(a, b queueItem) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Payload, b.Payload))
	})
	return slices.Compact(items)
}

// viewScheduler serves the reads of event handlers from a view.
type viewScheduler struct{ view *View }

func (s viewScheduler) beginCall(*apiCall) store { return s.view.objects }

func (s viewScheduler) endCall(call *apiCall) {
	if len(call.changes) > 0 {
		failSuite("an event handler made the write %q, which is not supported", call.Name)
	}
	*s.view.reads = append(*s.view.reads, call.Reads...)
}
