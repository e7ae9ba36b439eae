// Package rollcheck gates Cluster API v1.15. Copy this directory into a checkout; see docs/cluster-api.md.
package rollcheck

import (
	"testing"

	"rollcheck/capi/suites"
	"rollcheck/reconcilers"
)

func listSuites(depth suites.Depth) reconcilers.Suites {
	return reconcilers.Suites{machineDeployments.NewSuite(depth), controlPlanes.NewSuite(depth), topologies.NewSuite(depth)}
}

// TestReconcilers compares the working tree with the base revision.
func TestReconcilers(t *testing.T) { listSuites(suites.PullRequest).Gate(t) }

// TestNightly does the same with deeper scenarios.
func TestNightly(t *testing.T) { listSuites(suites.Nightly).Gate(t) }

// TestSuite gates one suite, for a change that touches only its reconcilers.
func TestSuite(t *testing.T) {
	for _, suite := range listSuites(suites.PullRequest) {
		t.Run(suite.Name, func(t *testing.T) { suite.Gate(t) })
	}
}
