package reconcilers

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"sync"

	"rollcheck/internal/harness"
)

// plannerResponses caches `rollcheck plan` for the whole process, by planner name and request.
var plannerResponses sync.Map

// callPlanner returns the decision of one of rollcheck's built-in planners, which are tested against
// Kubernetes' own controllers.
func callPlanner[Response any](view *View, planner string, request any) (response Response) {
	line := mustGet(json.Marshal(request))
	key, plans := planner+" "+string(line), view.server.plans
	if plans[key] == "" {
		cached, _ := plannerResponses.LoadOrStore(key, sync.OnceValue(func() string { return runPlanner(planner, line) }))
		plans[key] = cached.(func() string)()
	}
	must(json.Unmarshal([]byte(plans[key]), &response))
	return response
}

func runPlanner(planner string, request []byte) string {
	command := exec.Command(harness.GetExecutable(), "plan", planner)
	command.Stdin = bytes.NewReader(request)
	output, err := command.CombinedOutput()
	if err != nil {
		failSuite("rollcheck plan %s failed for %s: %w\n%s", planner, request, err, output)
	}
	fields := splitFields(output)
	if fields["error"] != nil {
		failSuite("rollcheck plan %s rejected %s: %s", planner, request, output)
	}
	delete(fields, "reasons")
	return string(mustGet(json.Marshal(fields)))
}
