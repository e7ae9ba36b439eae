package reconcilers

import (
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// apiServer is the in-memory API server of one scenario. It holds no objects: each call gets them
// from the current execution.
type apiServer struct {
	suite    *Suite
	scenario *Scenario
	metadata metadataSource
	// current is the reconcile or event handler that is running.
	current *execution

	mapper     meta.RESTMapper
	kinds      map[schema.GroupVersionResource]schema.GroupVersionKind
	config     *rest.Config
	httpClient *http.Client
	// client reads from the informer cache, and writes through httpClient.
	client          client.Client
	indexes         map[indexKey]client.IndexerFunc
	fieldManagers   map[fieldManagerKey]*managedfields.FieldManager
	writeCache      map[writeCacheKey]*storedObject
	webhookHandlers map[string]webhookHandler
	mutators        []func(client.Object)
	// plans has the responses of the built-in planners, by planner name and request.
	plans map[string]string
}

func newAPIServer(suite *Suite, scenario *Scenario, metadata metadataSource) *apiServer {
	server := &apiServer{
		suite: suite, scenario: scenario, metadata: metadata,
		kinds:           map[schema.GroupVersionResource]schema.GroupVersionKind{},
		indexes:         map[indexKey]client.IndexerFunc{},
		fieldManagers:   map[fieldManagerKey]*managedfields.FieldManager{},
		writeCache:      map[writeCacheKey]*storedObject{},
		webhookHandlers: map[string]webhookHandler{},
		plans:           map[string]string{},
	}
	server.registerKinds()
	server.httpClient = &http.Client{Transport: server}
	server.config = &rest.Config{Host: "rollcheck.invalid", Transport: server, QPS: -1, ContentType: runtime.ContentTypeJSON}
	server.client = mustGet(client.New(server.config, client.Options{
		HTTPClient: server.httpClient, Scheme: suite.Scheme, Mapper: server.mapper,
		Cache: &client.CacheOptions{Reader: objectReader{server, true}, Unstructured: true},
	}))
	server.registerWebhooks()
	return server
}

// registerKinds sets mapper and kinds from the scheme.
func (s *apiServer) registerKinds() {
	scheme := s.suite.Scheme
	builtInScopes := testrestmapper.TestOnlyStaticRESTMapper(scheme)
	mapper := meta.NewDefaultRESTMapper(scheme.PrioritizedVersionsAllGroups())
	for kind := range scheme.AllKnownTypes() {
		if _, isObject := mustGet(scheme.New(kind)).(client.Object); !isObject {
			continue
		}
		scope := meta.RESTScopeNamespace
		mapping, err := builtInScopes.RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil && mapping.Scope == meta.RESTScopeRoot || slices.Contains(s.suite.ClusterScopedKinds, kind.Kind) {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(kind, scope)
		// A mapper from discovery also has the list kinds.
		mapper.Add(kind.GroupVersion().WithKind(kind.Kind+"List"), scope)
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		s.kinds[resource] = kind
	}
	s.mapper = mapper
}

func (s *apiServer) getKind(object runtime.Object) schema.GroupVersionKind {
	return mustGet(apiutil.GVKForObject(object, s.suite.Scheme))
}

func (s *apiServer) newObject(kind schema.GroupVersionKind) client.Object {
	object := mustGet(s.suite.Scheme.New(kind)).(client.Object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	return object
}

func (s *apiServer) newView(objects store, now time.Time) *View {
	return &View{server: s, objects: objects, reads: new([]selector), now: now}
}

func getResource(kind schema.GroupVersionKind) schema.GroupResource {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return resource.GroupResource()
}
