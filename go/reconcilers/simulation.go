package reconcilers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"
)

const (
	// setupDuration is the time from the creation of the starting objects to StartTime.
	setupDuration = 24 * time.Hour
	// reconcileInterval is the time between two reconciles by one reconciler. It exceeds the rate
	// limits that controllers keep in memory.
	reconcileInterval = 15 * time.Second
)

// Step is one action of an execution. It has the same fields as a step's `choice` in a trace file.
type Step struct {
	Type StepType `json:"type"`
	// Subject is the reconcile key, the rule's object as KIND/NAMESPACE/NAME, or the stale kind.
	Subject string `json:"subject,omitempty"`
	// Target is the API call at which a reconcile is suspended or fails, or the rule's name.
	Target string `json:"target,omitempty"`
}

// StepType is the kind of a [Step]. The types "error", "timeout" and "conflict" run a reconcile up
// to the call Target, and inject that fault.
type StepType string

const (
	stepReconcile   StepType = "reconcile"
	stepCrash       StepType = "crash"
	stepRestart     StepType = "restart"
	stepEnvironment StepType = "environment"
	stepEdit        StepType = "edit"
	stepTimer       StepType = "timer"
	stepStaleCache  StepType = "stale-cache"
	stepSyncCache   StepType = "sync-cache"
)

// simulation runs one execution of a scenario in this process. It computes the initial state, and
// replays, fuzzes and regression-tests schedules. It must stay in one synctest bubble.
type simulation struct {
	server  *apiServer
	watches *watchSet
	rules   []Rule
	// keepsMemory is true if reconcilers are kept between reconciles.
	keepsMemory bool
	isInSetup   bool
	// maxRounds is the number of round-robin rounds after which an execution counts as endless.
	maxRounds int

	objects store
	tasks   map[taskName]*taskState
	clock   time.Time
	// staleKind is the kind whose informer serves staleObjects, or "".
	staleKind    string
	staleObjects store
	editCount    int
	timerCount   int
	relaxation   boundRelaxation

	// record has the effects since the last call of takeRecord.
	record stepRecord
}

type taskState struct {
	// queue has the payload of each queued request, oldest first.
	queue        []string
	createdCount int
	// lastError is the error of the last reconcile, if that is retried.
	lastError  string
	reconciler *controllerHandle
	// hasStaleWrites is true if reconciler has written while the current informer is stale.
	hasStaleWrites bool
	running        *runningReconcile
}

type stepRecord struct {
	changes    []change
	violations []violation
	// result is set if a reconcile returned.
	result *reconcileResult
}

// newSimulation creates the starting objects, and runs the controllers until they are quiescent.
// plans has planner responses that are already known.
func newSimulation(suite *Suite, scenario *Scenario, replicas int32, metadata metadataSource, plans map[string]string) *simulation {
	scenario.configureProcess()
	s := &simulation{
		server: newAPIServer(suite, scenario, metadata), tasks: map[taskName]*taskState{},
		rules:       slices.Concat([]Rule{garbageCollector}, suite.Environment, scenario.Environment),
		keepsMemory: scenario.ProcessMemory, isInSetup: true, maxRounds: 50 + 30*int(replicas),
		clock: StartTime.Add(-setupDuration),
	}
	maps.Copy(s.server.plans, plans)
	sleepUntil(s.clock)
	s.watches = newWatchSet(s.server)
	s.runEditor(User, func(editor *Editor) {
		for _, object := range scenario.Objects(replicas) {
			editor.Create(object)
		}
	})
	// If the setup does not become quiescent, the search continues it and finds the cause.
	s.runUntilQuiescent()
	s.isInSetup, s.clock, s.record = false, StartTime, stepRecord{}
	sleepUntil(s.clock)
	return s
}

func (s *simulation) takeRecord() (record stepRecord) {
	record, s.record = s.record, stepRecord{}
	return record
}

func (s *simulation) newView() *View { return s.server.newView(s.objects, s.clock) }

// getCachedObjects returns the objects as the informers have them.
func (s *simulation) getCachedObjects() store {
	return s.objects.withKind(s.staleKind, s.staleObjects)
}

func (s *simulation) enqueueTasks(items []queueItem) {
	for _, item := range items {
		task := cmp.Or(s.tasks[item.Task], &taskState{})
		s.tasks[item.Task], task.queue = task, slices.Compact(append(task.queue, item.Payload))
	}
}

func (s *simulation) deliverEvent(event change) {
	s.enqueueTasks(s.watches.mapEvent(s.server.newView(s.getCachedObjects(), s.clock), event))
}

// commitChanges checks each write, stores it and delivers its event.
func (s *simulation) commitChanges(changes []change, actor Actor) {
	for _, write := range changes {
		before := s.newView()
		s.objects = s.objects.withChange(write)
		s.record.changes = append(s.record.changes, write)
		if suite := s.server.suite; !s.isInSetup {
			s.record.violations = slices.Concat(s.record.violations,
				suite.checkWrite(before, write, actor, &s.relaxation), suite.observeState(s.newView()).Violations)
		}
		if write.getObject().Kind != s.staleKind {
			s.deliverEvent(write)
		}
	}
}

// runEditor commits the writes of apply, and returns whether there were any.
func (s *simulation) runEditor(actor Actor, apply func(*Editor)) bool {
	editor := &Editor{View: s.newView()}
	apply(editor)
	s.commitChanges(editor.changes, actor)
	return len(editor.changes) > 0
}

// applyStep returns false, and changes nothing, if step is not enabled.
func (s *simulation) applyStep(step Step) bool {
	switch step.Type {
	case stepReconcile, stepCrash, StepType(faultError), StepType(faultTimeout), StepType(faultConflict):
		return s.advanceReconcile(step)
	case stepEnvironment:
		return s.applyRule(step)
	case stepEdit:
		if s.editCount == len(s.server.scenario.Edits) {
			return false
		}
		s.editCount++
		s.runEditor(User, s.server.scenario.Edits[s.editCount-1].Apply)
	case stepTimer:
		s.timerCount++
		s.clock = s.clock.Add(TimerInterval)
		sleepUntil(s.clock)
	case stepRestart:
		s.restartProcess()
	case stepStaleCache:
		s.syncCache()
		s.staleKind, s.staleObjects = step.Subject, s.newView().selectObjects(selector{Kind: step.Subject})
	case stepSyncCache:
		return s.syncCache()
	default:
		failSuite("unknown step type %q", step.Type)
	}
	return true
}

func formatSubject(object *storedObject) string {
	return object.Kind + "/" + object.Namespace + "/" + object.Name
}

func (s *simulation) applyRule(step Step) bool {
	ruleIndex := slices.IndexFunc(s.rules, func(rule Rule) bool { return rule.name == step.Target })
	objectIndex := slices.IndexFunc(s.objects, func(object *storedObject) bool { return formatSubject(object) == step.Subject })
	if ruleIndex < 0 || objectIndex < 0 {
		return false
	}
	rule, object := s.rules[ruleIndex], s.objects[objectIndex]
	return s.runEditor(rule.actor, func(editor *Editor) { rule.apply(editor, object) })
}

// getRuleKind returns the kind that rule applies to, or "" for every kind.
func (s *apiServer) getRuleKind(rule Rule) string {
	if rule.prototype == nil {
		return ""
	}
	return s.getKind(rule.prototype).Kind
}

func (s *simulation) restartProcess() {
	s.staleKind, s.staleObjects = "", nil
	for _, task := range s.tasks {
		*task = taskState{createdCount: task.createdCount}
	}
	s.enqueueTasks(s.watches.mapInitialList(s.newView()))
}

// syncCache updates the stale informer, and returns false if there is none.
func (s *simulation) syncCache() bool {
	kind, previous := s.staleKind, s.staleObjects
	if kind == "" {
		return false
	}
	s.staleKind, s.staleObjects = "", nil
	for _, task := range s.tasks {
		if task.hasStaleWrites = false; !s.keepsMemory {
			task.reconciler = nil
		}
	}
	for _, object := range previous {
		if s.objects.find(object.key) == nil {
			s.deliverEvent(change{before: object})
		}
	}
	for _, object := range s.newView().selectObjects(selector{Kind: kind}) {
		if before := previous.find(object.key); before != object {
			s.deliverEvent(change{before, object})
		}
	}
	return true
}

func (s *simulation) isReconcileSuspended() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.tasks)), func(task *taskState) bool { return task.running != nil })
}

// listReconcileSteps returns a step for each key that is queued or suspended.
func (s *simulation) listReconcileSteps() (steps []Step) {
	for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
		if task := s.tasks[name]; len(task.queue) > 0 || task.running != nil {
			steps = append(steps, Step{Type: stepReconcile, Subject: string(name)})
		}
	}
	return steps
}

// listRuleSteps returns a step for each failure rule or each other rule, and each object for which
// it is enabled.
func (s *simulation) listRuleSteps(isFailure bool) (steps []Step) {
	for _, rule := range s.rules {
		if (rule.actor == Failure) != isFailure {
			continue
		}
		for _, object := range s.newView().selectObjects(selector{Kind: s.server.getRuleKind(rule)}) {
			editor := &Editor{View: s.newView()}
			if rule.apply(editor, object); len(editor.changes) > 0 {
				steps = append(steps, Step{stepEnvironment, formatSubject(object), rule.name})
			}
		}
	}
	return steps
}

// runUntilQuiescent takes every step that fairness requires in round-robin order, until a round
// changes no object. It returns the violations, and false if maxRounds is exceeded.
func (s *simulation) runUntilQuiescent() (violations []violation, isQuiescent bool) {
	for range s.maxRounds {
		hasChanged := s.syncCache()
		for _, step := range slices.Concat(s.listReconcileSteps(), s.listRuleSteps(false)) {
			wasSuspended := s.isReconcileSuspended()
			s.applyStep(step)
			record := s.takeRecord()
			violations = append(violations, record.violations...)
			hasChanged = hasChanged || wasSuspended || len(record.changes) > 0
			if s.isInSetup {
				// Starts the watches that the reconcile has added.
				synctest.Wait()
			}
		}
		if !hasChanged && (s.isInSetup || s.timerCount >= s.server.scenario.Faults.Timers) {
			return violations, true
		} else if !hasChanged {
			s.applyStep(Step{Type: stepTimer})
		}
	}
	return violations, false
}

// finishExecution runs until quiescence, and returns every violation that has not been taken.
func (s *simulation) finishExecution() []violation {
	earlier := s.takeRecord().violations
	later, isQuiescent := s.runUntilQuiescent()
	if !isQuiescent {
		later = append(later, violation{Property: Converges, Message: fmt.Sprintf("objects still change after %d rounds", s.maxRounds)})
	} else if reasons := s.diagnoseState(); len(reasons) > 0 {
		later = append(later, violation{Property: Converges, Message: strings.Join(reasons, "; ")})
	}
	return append(earlier, later...)
}

// diagnoseState returns the reasons why the state has not converged.
func (s *simulation) diagnoseState() (reasons []string) {
	if err := s.server.suite.Converged(s.newView()); err != nil {
		reasons = strings.Split(err.Error(), "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
		if message := s.tasks[name].lastError; message != "" {
			reasons = append(reasons, fmt.Sprintf("the last reconcile of %s failed: %s", name, message))
		}
	}
	return reasons
}
