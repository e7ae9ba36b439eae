package reconcilers

import (
	"context"
	"math"
	"reflect"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// staleResourceVersion is lower than the resourceVersion of every object.
const staleResourceVersion = 1

// informerCache is a manager's cache. It records the event handlers that controllers register.
type informerCache struct {
	objectReader
	cache.Informers
	// mutex guards handlers, because a controller starts its sources concurrently.
	mutex    sync.Mutex
	handlers []eventHandler
}

type eventHandler struct {
	toolscache.ResourceEventHandler
	kind schema.GroupVersionKind
	// objectType is the Go type that the handler expects.
	objectType reflect.Type
}

func newInformerCache(server *apiServer) *informerCache {
	return &informerCache{objectReader: objectReader{server, true}}
}

func (c *informerCache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return &informer{cache: c, kind: c.server.getKind(object), objectType: reflect.TypeOf(object).Elem()}, nil
}

func (c *informerCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return c.GetInformer(ctx, c.server.newObject(kind))
}

func (c *informerCache) WaitForCacheSync(context.Context) bool { return true }

func (c *informerCache) IndexField(_ context.Context, object client.Object, field string, index client.IndexerFunc) error {
	c.server.indexes[indexKey{c.server.getKind(object).GroupKind(), field}] = index
	return nil
}

// deliverEvent calls the handlers for the changed object's kind.
func (c *informerCache) deliverEvent(event change, isInInitialList bool) {
	for _, handler := range c.handlers {
		if handler.kind.GroupKind() != event.getObject().GroupVersionKind().GroupKind() {
			continue
		}
		decode := func(object *storedObject) client.Object {
			decoded := reflect.New(handler.objectType).Interface().(client.Object)
			object.copyInto(decoded)
			return decoded
		}
		switch {
		case event.before == nil:
			handler.OnAdd(decode(event.after), isInInitialList)
		case event.after == nil:
			handler.OnDelete(decode(event.before))
		default:
			handler.OnUpdate(decode(event.before), decode(event.after))
		}
	}
}

type informer struct {
	toolscache.SharedIndexInformer
	cache      *informerCache
	kind       schema.GroupVersionKind
	objectType reflect.Type
}

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	i.cache.mutex.Lock()
	defer i.cache.mutex.Unlock()
	i.cache.handlers = append(i.cache.handlers, eventHandler{handler, i.kind, i.objectType})
	return i, nil
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) HasSynced() bool                          { return true }
func (i *informer) HasSyncedChecker() toolscache.DoneChecker { return syncedChecker{} }
func (i *informer) GetStore() toolscache.Store               { return informerStore{informer: i} }

// LastSyncResourceVersion lets a controller detect that the cache lacks its own writes.
func (i *informer) LastSyncResourceVersion() string {
	if i.cache.server.current.staleKind == i.kind.Kind {
		return strconv.Itoa(staleResourceVersion)
	}
	return strconv.Itoa(math.MaxInt64)
}

type informerStore struct {
	toolscache.Store
	informer *informer
}

func (s informerStore) LastStoreSyncResourceVersion() string {
	return s.informer.LastSyncResourceVersion()
}

type syncedChecker struct{}

func (syncedChecker) Name() string { return "rollcheck" }

func (syncedChecker) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
