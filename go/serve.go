// Package rollcheck serves Go functions over rollcheck's planner protocol, and runs `rollcheck
// diff` as a merge gate from go test. It depends only on the standard library.
package rollcheck

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"rollcheck/internal/harness"
)

// Handler handles one request. An error terminates the process. Create one with [Handle].
type Handler func(request []byte) (response any, err error)

// Roles maps the name of a built-in planner, such as "capi-rolling", to the Handler that replaces
// it.
type Roles map[string]Handler

// errorResponse reports a planner error, which violates the property planner-total.
type errorResponse struct {
	Error   bool     `json:"error"`
	Reasons []string `json:"reasons"`
}

// Handle wraps plan in a Handler. Request and Answer can be any types that encoding/json supports.
// An error or a panic in plan becomes an error response, so that rollcheck can show the trace to
// it.
func Handle[Request, Answer any](plan func(Request) (Answer, error)) Handler {
	return func(line []byte) (response any, err error) {
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			return nil, err
		}
		defer func() {
			if panicValue := recover(); panicValue != nil {
				response = errorResponse{true, []string{fmt.Sprint("panic: ", panicValue)}}
			}
		}()
		if response, err = plan(request); err != nil {
			return errorResponse{true, []string{err.Error()}}, nil
		}
		return response, nil
	}
}

// Serve reads one JSON request per line from requests and writes one JSON response per line to
// responses, until EOF.
func (handle Handler) Serve(requests io.Reader, responses io.Writer) error {
	scanner, encoder := bufio.NewScanner(requests), json.NewEncoder(responses)
	scanner.Buffer(nil, 64<<20)
	for lineNumber := 1; scanner.Scan(); lineNumber++ {
		response, err := handle(scanner.Bytes())
		if err == nil {
			err = encoder.Encode(response)
		}
		if err != nil {
			return fmt.Errorf("request %d: %w", lineNumber, err)
		}
	}
	return scanner.Err()
}

// Main serves the role in $ROLLCHECK_PLANNER on stdin and stdout, then exits. It redirects
// os.Stdout to stderr, so that a controller's output is not parsed as a response.
func (roles Roles) Main() {
	if err := roles.serveRole(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(0)
}

func (roles Roles) serveRole() error {
	handle, err := roles.findHandler(harness.GetRole())
	if err != nil {
		return err
	}
	return handle.Serve(os.Stdin, harness.TakeStdout())
}

// findHandler returns the handler for role. Without an exact match, it ignores "@version" suffixes.
func (roles Roles) findHandler(role string) (Handler, error) {
	if role == "" {
		return nil, errors.New(harness.RoleVariable + " is not set: this program must be started by rollcheck; supported roles: " + roles.formatNames())
	}
	if handle, ok := roles[role]; ok {
		return handle, nil
	}
	for _, name := range roles.listNames() {
		if stripVersion(name) == stripVersion(role) {
			return roles[name], nil
		}
	}
	return nil, fmt.Errorf("unsupported role %s; supported roles: %s", role, roles.formatNames())
}

func (roles Roles) listNames() []string { return slices.Sorted(maps.Keys(roles)) }

func (roles Roles) formatNames() string { return strings.Join(roles.listNames(), ",") }

func stripVersion(name string) string {
	role, _, _ := strings.Cut(name, "@")
	return role
}
