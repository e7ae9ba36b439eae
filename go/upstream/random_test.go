package upstream

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	"rollcheck"
)

func generateRequest(random *rand.Rand) rollcheck.MachineSetRequest {
	randomUpTo, randomFlag := func(maximum int32) int32 { return random.Int32N(maximum + 1) }, func() bool { return random.IntN(3) == 0 }
	request := rollcheck.MachineSetRequest{
		Spec:          randomUpTo(7),
		Machines:      rollcheck.Machines{Starting: randomUpTo(3), Available: randomUpTo(3), Failed: randomUpTo(2), Deleting: randomUpTo(1), DeletingAvailable: randomUpTo(1)},
		DeletionOrder: []rollcheck.DeletionOrder{rollcheck.AnyOrder, rollcheck.UnhealthyFirst}[randomUpTo(1)],
		CannotCreate:  []rollcheck.Obstacle{"", "", rollcheck.Preflight, rollcheck.Template}[randomUpTo(3)],
		Current:       randomFlag(), NoCreate: randomFlag(), ReadyBeforeAvailable: randomFlag(),
	}
	if randomFlag() {
		return request
	}
	remaining := request.Machines.Starting
	takeStarting := func() int32 {
		count := randomUpTo(remaining) * randomUpTo(1)
		remaining -= count
		return count
	}
	request.InPlace = &rollcheck.InPlace{PendingAcknowledge: takeStarting(), Acknowledged: takeStarting(), Updating: takeStarting(), Receives: randomFlag()}
	if request.InPlace.Move = []rollcheck.Target{"", rollcheck.Accepted, rollcheck.Accepted, rollcheck.Refused}[randomUpTo(3)]; request.InPlace.Move != "" {
		request.InPlace.MovableStarting = takeStarting()
		request.InPlace.Doomed = (request.Machines.Failed + remaining) * randomUpTo(1)
	}
	return request
}

// Random requests cover field combinations that a state-space search does not reach.
func TestBuiltInMachineSetAgreesOnRandomRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var requests [][]byte
	for range 400 {
		request, _ := json.Marshal(generateRequest(random))
		requests = append(requests, append(request, '\n'))
	}
	plan := newRollcheckCommand("plan", "capi-machineset")
	plan.Stdin, plan.Stderr = bytes.NewReader(bytes.Join(requests, nil)), os.Stderr
	output, err := plan.Output()
	if err != nil {
		t.Fatal(err)
	}
	responses := json.NewDecoder(bytes.NewReader(output))
	for _, request := range requests {
		var builtIn rollcheck.MachineSetAnswer
		if err := responses.Decode(&builtIn); err != nil {
			t.Fatal(err)
		}
		builtIn.Move = builtIn.Move && builtIn.Remove != nil
		response, err := roles["capi-machineset"](request)
		if result, ok := response.(rollcheck.MachineSetAnswer); !ok || formatResponse(result) != formatResponse(builtIn) || result.Status != builtIn.Status {
			t.Errorf("%s upstream %+v, %v\n built-in %+v", request, response, err, builtIn)
		}
	}
}
