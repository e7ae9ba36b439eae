package reconcilers

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"
	"time"
)

// protocolServer answers rollcheck's requests for a list of suites.
type protocolServer struct {
	t      *testing.T
	suites Suites
	// objects has every canonical object of this process.
	objects canonicalMetadata
	// sharedIDs are the objects that rollcheck has sent or received.
	sharedIDs map[objectID]bool
	// definitions are the objects that the current response introduces.
	definitions []json.RawMessage
	sessions    map[sessionKey]*session
	// lastSession is the session that the process is configured for.
	lastSession *session
	// replay is the execution that the last replay request started.
	replay *session
}

type sessionKey struct {
	scenario string
	replicas int32
}

// session is a scenario after its setup, and the bubble that its watches run in.
type session struct {
	*simulation
	bubble bubble
}

// serveRequests answers each line of requests until EOF.
func serveRequests(t *testing.T, suites Suites, requests io.Reader, responses io.Writer) error {
	p := &protocolServer{t: t, suites: suites, objects: canonicalMetadata{}, sharedIDs: map[objectID]bool{}, sessions: map[sessionKey]*session{}}
	reader, encoder := bufio.NewReaderSize(requests, 1<<16), json.NewEncoder(responses)
	encoder.SetEscapeHTML(false)
	for {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var result response
		if err := catchPanic(func() { result = p.answerRequest(line) }); err != nil {
			result = response{Error: err.Error()}
		}
		result.Definitions, p.definitions = p.definitions, nil
		if err := encoder.Encode(result); err != nil {
			return err
		}
	}
}

func (p *protocolServer) answerRequest(line []byte) response {
	var r request
	must(json.Unmarshal(line, &r))
	for _, data := range r.Definitions {
		object := parseObject(data)
		p.objects[object.id], p.sharedIDs[object.id] = object, true
	}
	switch r.Type {
	case "list":
		return response{Answer: p.suites.listModels()}
	case "replay":
		return response{Answer: p.replayStep(r)}
	}
	key := sessionKey{r.Scenario, r.Replicas}
	if p.sessions[key] == nil {
		p.sessions[key] = p.startSession(r, p.objects)
	}
	s := p.sessions[key]
	if p.lastSession != s {
		s.server.scenario.configureProcess()
		p.lastSession = s
	}
	if r.Type == "reconcile" {
		return response{Answer: p.continueReconcile(s.server, r)}
	}
	view := s.server.newView(p.resolveObjects(r.Objects), getClock(r.Timers))
	answer := p.answerQuery(s, view, r)
	return response{Reads: *view.reads, Answer: answer}
}

// answerQuery answers a request that is a function of the objects that it reads from view.
func (p *protocolServer) answerQuery(s *session, view *View, r request) any {
	suite, write := s.server.suite, change{p.objects[r.Write[0]], p.objects[r.Write[1]]}
	tasks := []queueItem{}
	switch r.Type {
	case "setup":
		return p.describeSetup(s.simulation)
	case "observe":
		return suite.observeState(view)
	case "write":
		violations := suite.checkWrite(view, write, r.Actor, &r.Relaxation)
		return writeAnswer{violations, r.Relaxation}
	case "event":
		s.bubble.run(func() { tasks = append(tasks, s.watches.mapEvent(view, write)...) })
	case "restart":
		s.bubble.run(func() { tasks = append(tasks, s.watches.mapInitialList(view)...) })
	case "rule":
		return p.runEditor(view, func(editor *Editor) { s.rules[r.Index].apply(editor, p.objects[r.Subject]) })
	case "edit":
		return p.runEditor(view, s.server.scenario.Edits[r.Index].Apply)
	default:
		failSuite("unknown request type %q", r.Type)
	}
	return tasks
}

func getClock(timerCount int) time.Time {
	return StartTime.Add(time.Duration(timerCount) * TimerInterval)
}

func (p *protocolServer) startSession(r request, metadata metadataSource) *session {
	suite, scenario := p.suites.findScenario(r.Scenario)
	if scenario == nil {
		failSuite("the suite has no scenario %q", r.Scenario)
	}
	s := &session{bubble: startBubble(p.t)}
	p.lastSession = s
	s.bubble.run(func() { s.simulation = newSimulation(suite, scenario, r.Replicas, metadata, nil) })
	return s
}

func (p *protocolServer) runEditor(view *View, apply func(*Editor)) []changeIDs {
	editor := &Editor{View: view}
	must(runInBubble(p.t, func() {
		sleepUntil(view.now)
		apply(editor)
	}))
	return p.shareChanges(editor.changes)
}

func (p *protocolServer) resolveObjects(ids []objectID) store {
	objects := make([]*storedObject, len(ids))
	for index, id := range ids {
		if objects[index] = p.objects[id]; objects[index] == nil {
			failSuite("object %d has no definition", id)
		}
	}
	return newStore(objects)
}

// shareObject returns the ID of object, and adds its definition to the response if that is new.
func (p *protocolServer) shareObject(object *storedObject) objectID {
	if object != nil && !p.sharedIDs[object.id] {
		p.sharedIDs[object.id] = true
		p.definitions = append(p.definitions, object.data)
	}
	return object.getID()
}

func (p *protocolServer) shareChanges(changes []change) []changeIDs {
	ids := []changeIDs{}
	for _, write := range changes {
		ids = append(ids, changeIDs{p.shareObject(write.before), p.shareObject(write.after)})
	}
	return ids
}

func (p *protocolServer) describeSetup(s *simulation) setupAnswer {
	suite, scenario := s.server.suite, s.server.scenario
	answer := setupAnswer{
		HasBounds: suite.Bounds != nil, ConstantKinds: suite.ConstantKinds,
		Assumptions: slices.Concat(suite.Assumptions, scenario.Assumptions),
	}
	for _, object := range s.objects {
		answer.Objects = append(answer.Objects, p.shareObject(object))
	}
	for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
		answer.Tasks = append(answer.Tasks, taskDescription{name, s.tasks[name].queue, s.tasks[name].createdCount})
	}
	for _, rule := range s.rules {
		answer.Rules = append(answer.Rules, ruleDescription{rule.name, s.server.getRuleKind(rule), rule.actor})
	}
	for _, edit := range scenario.Edits {
		answer.Edits = append(answer.Edits, edit.Name)
	}
	for _, invariant := range suite.Invariants {
		answer.Invariants = append(answer.Invariants, propertyDescription{invariant.name, invariant.description})
	}
	return answer
}

// replayStep starts an execution on objects with real metadata, or takes its next step.
func (p *protocolServer) replayStep(r request) (answer replayAnswer) {
	if r.Step == nil {
		if p.replay != nil {
			p.replay.bubble.stop()
		}
		p.replay = p.startSession(r, &countingMetadata{})
		p.replay.keepsMemory = r.ProcessMemory
	}
	s, suite := p.replay, p.replay.server.suite
	s.bubble.run(func() { answer.Enabled = r.Step == nil || s.applyStep(*r.Step) })
	record := s.takeRecord()
	for _, write := range record.changes {
		var versions [2]json.RawMessage
		for index, object := range []*storedObject{write.before, write.after} {
			if object != nil {
				versions[index] = object.data
			}
		}
		answer.Writes = append(answer.Writes, versions)
	}
	view := s.newView()
	answer.Result, answer.Diagnosis = record.result, s.diagnoseState()
	answer.Violations = slices.Concat(record.violations, suite.observeState(view).Violations)
	if suite.Instances != nil {
		answer.Instances = suite.Instances(view)
	}
	if suite.Bounds != nil {
		total, available := suite.measureBounds(view, s.relaxation)
		answer.Metrics = []boundedMetric{total, available}
	}
	return answer
}
