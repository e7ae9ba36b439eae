package reconcilers

import (
	"context"
	"net/http"
	"reflect"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// fakeManager provides what a SetupWithManager needs, and captures the controller that it adds.
type fakeManager struct {
	manager.Manager
	server      *apiServer
	cache       *informerCache
	controllers []controllerHandle
	// webhooks is set only for the setup function of a [Webhook].
	webhooks webhook.Server
}

// newController runs the suite's setup function for the controller name. The controller is not
// started.
func newController(ctx context.Context, cache *informerCache, name string) controllerHandle {
	server := cache.server
	setup, ok := server.suite.Controllers[name]
	if !ok {
		failSuite("the suite has no controller %q", name)
	}
	fake := &fakeManager{server: server, cache: cache}
	if err := setup(ctx, addEventRecorder(fake, manager.Manager.GetEventRecorder)); err != nil {
		failSuite("setup of controller %s: %w", name, err)
	}
	if len(fake.controllers) != 1 {
		failSuite("setup of controller %s added %d controllers to the manager, expected 1", name, len(fake.controllers))
	}
	return fake.controllers[0]
}

// newQuietContext returns a context that discards the controllers' logs.
func newQuietContext() context.Context { return log.IntoContext(context.Background(), logr.Discard()) }

// Add ignores every runnable that is not a controller.
func (m *fakeManager) Add(runnable manager.Runnable) error {
	if value := reflect.ValueOf(runnable); value.MethodByName("Reconcile").IsValid() && value.MethodByName("Watch").IsValid() {
		m.controllers = append(m.controllers, controllerHandle{runnable})
	}
	return nil
}

func (m *fakeManager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true), RecoverPanic: new(false), UsePriorityQueue: new(false), Logger: logr.Discard()}
}

func (m *fakeManager) GetAPIReader() client.Reader          { return objectReader{server: m.server} }
func (m *fakeManager) GetCache() cache.Cache                { return m.cache }
func (m *fakeManager) GetClient() client.Client             { return m.server.client }
func (m *fakeManager) GetConfig() *rest.Config              { return m.server.config }
func (m *fakeManager) GetFieldIndexer() client.FieldIndexer { return m.cache }
func (m *fakeManager) GetHTTPClient() *http.Client          { return m.server.httpClient }
func (m *fakeManager) GetLogger() logr.Logger               { return logr.Discard() }
func (m *fakeManager) GetRESTMapper() meta.RESTMapper       { return m.server.mapper }
func (m *fakeManager) GetScheme() *runtime.Scheme           { return m.server.suite.Scheme }

func (m *fakeManager) GetConverterRegistry() conversion.Registry { return conversion.NewRegistry() }

func (m *fakeManager) GetWebhookServer() webhook.Server {
	return m.webhooks
}

func (m *fakeManager) GetEventRecorderFor(string) record.EventRecorder { return &record.FakeRecorder{} }

// recorderManager adds GetEventRecorder, whose result type changed in controller-runtime v0.25.
type recorderManager[Recorder any] struct{ *fakeManager }

func (recorderManager[Recorder]) GetEventRecorder(string) Recorder {
	return any(&events.FakeRecorder{}).(Recorder)
}

// addEventRecorder infers Recorder from its second argument, manager.Manager.GetEventRecorder.
func addEventRecorder[Recorder any](fake *fakeManager, _ func(manager.Manager, string) Recorder) manager.Manager {
	return any(recorderManager[Recorder]{fake}).(manager.Manager)
}
