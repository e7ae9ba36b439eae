package rollcheck

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
)

const validRequest = `{"replicas":3,"maxSurge":1,"maxUnavailable":"25%","new":{"spec":0},"old":[{"spec":3}],"addedLater":1}`

func serveRequests(handle Handler, requests ...string) (string, error) {
	var responses strings.Builder
	err := handle.Serve(strings.NewReader(strings.Join(requests, "\r\n")), &responses)
	return responses.String(), err
}

func TestServeEncodesResponses(t *testing.T) {
	handle := Handle(func(request MachineDeploymentRequest) (MachineDeploymentAnswer, error) {
		if request.Replicas == 0 {
			return MachineDeploymentAnswer{}, errors.New("no replicas")
		}
		response := request.Unchanged()
		response.Reasons = []string{request.MaxSurge.String(), request.MaxUnavailable.String()}
		return response, nil
	})
	for _, test := range []struct{ name, request, response string }{
		{"plan", validRequest, `{"new":0,"old":[3],"reasons":["1","25%"]}`},
		{
			"in place, without old sets",
			`{"replicas":1,"maxSurge":0,"maxUnavailable":1,"new":{"spec":1},"old":[],"updating":0}`,
			`{"new":1,"old":[],"move":[],"acknowledged":0,"reasons":["0","1"]}`,
		},
		{"error", `{}`, `{"error":true,"reasons":["no replicas"]}`},
		{
			"panic",
			`{"replicas":1}`,
			`{"error":true,"reasons":["panic: runtime error: invalid memory address or nil pointer dereference"]}`,
		},
	} {
		// Send the request twice: Serve must continue after an error or a panic.
		actual, err := serveRequests(handle, test.request, test.request)
		if expected := strings.Repeat(test.response+"\n", 2); actual != expected || err != nil {
			t.Errorf("%s: got %s and %v, expected %s", test.name, actual, err, expected)
		}
	}
}

func TestServeStopsAtMalformedRequest(t *testing.T) {
	for _, malformed := range []string{`{"replicas":`, `{"maxSurge":"many"}`, `{"replicas":3000000000}`} {
		responses, err := serveRequests(Handle(planNoChange), validRequest, malformed, validRequest)
		if strings.Count(responses, "\n") != 1 || err == nil || !strings.HasPrefix(err.Error(), "request 2: ") {
			t.Errorf("%s: got %s and %v", malformed, responses, err)
		}
	}
}

func TestServeDoesNotBufferResponses(t *testing.T) {
	requestReader, requestWriter := io.Pipe()
	responseReader, responseWriter := io.Pipe()
	defer requestWriter.Close()
	go func() { responseWriter.CloseWithError(Handle(planNoChange).Serve(requestReader, responseWriter)) }()
	if _, err := io.WriteString(requestWriter, validRequest+"\n"); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(responseReader).ReadString('\n'); line != `{"new":0,"old":[3]}`+"\n" {
		t.Errorf("got %q and %v", line, err)
	}
}

func TestFindHandler(t *testing.T) {
	newNamedHandler := func(name string) Handler { return func([]byte) (any, error) { return name, nil } }
	roles := Roles{"a": newNamedHandler("a"), "a@old": newNamedHandler("a@old"), "b@old": newNamedHandler("b@old")}
	for role, expected := range map[string]string{
		"a": "a", "a@old": "a@old", "a@older": "a", "b": "b@old",
		"c": "unsupported role c; supported roles: a,a@old,b@old",
		"":  "ROLLCHECK_PLANNER is not set: this program must be started by rollcheck; supported roles: a,a@old,b@old",
	} {
		var actual any
		if handle, err := roles.findHandler(role); err != nil {
			actual = err.Error()
		} else {
			actual, _ = handle(nil)
		}
		if actual != expected {
			t.Errorf("%q: got %q, expected %q", role, actual, expected)
		}
	}
}

func planNoChange(request MachineDeploymentRequest) (MachineDeploymentAnswer, error) {
	return request.Unchanged(), nil
}
