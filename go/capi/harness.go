package capi

import (
	"context"
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Reconciler is one of Cluster API's reconcilers.
type Reconciler interface {
	reconcile.Reconciler
	SetupWithManager(context.Context, manager.Manager, controller.Options) error
}

// Client is the client for both the management cluster and the workload cluster's Nodes.
type Client = client.WithWatch

// NewReconciler creates a reconciler that uses the given client. It is called once.
type NewReconciler func(Client) Reconciler

// PreflightChecks is the default of Cluster API's manager. Pass it to the MachineSet reconciler,
// which otherwise creates Machines even if the request's CannotCreate is Preflight.
var PreflightChecks = sets.New(clusterv1.MachineSetPreflightCheckAll)

// noLogContext discards the controllers' logs.
var noLogContext = log.IntoContext(context.Background(), logr.Discard())

// harness runs one reconcile at a time against a fakeAPIServer.
type harness struct {
	*fakeAPIServer
	reconciler Reconciler
}

// newHarness calls SetupWithManager with a manager that is never started.
func newHarness(newReconciler NewReconciler) *harness {
	apiServer := newFakeAPIServer()
	unstartedManager, err := manager.New(&rest.Config{Host: "rollcheck.invalid", Transport: apiServer, QPS: -1}, manager.Options{
		Scheme:         apiServer.Scheme(),
		Logger:         log.FromContext(noLogContext),
		Metrics:        metrics.Options{BindAddress: "0"},
		NewClient:      func(*rest.Config, client.Options) (client.Client, error) { return apiServer, nil },
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return apiServer.RESTMapper(), nil },
	})
	must(err)
	reconciler := newReconciler(apiServer)
	must(reconciler.SetupWithManager(noLogContext, noEventsManager{unstartedManager}, controller.Options{SkipNameValidation: new(true)}))
	return &harness{apiServer, reconciler}
}

// reconcile calls the reconciler directly, because its controller is rate-limited to one reconcile
// per second.
func (h *harness) reconcile(object client.Object) error {
	_, err := h.reconciler.Reconcile(noLogContext, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
	return err
}

type noEventsManager struct{ manager.Manager }

func (noEventsManager) GetEventRecorderFor(string) record.EventRecorder {
	return &record.FakeRecorder{}
}
