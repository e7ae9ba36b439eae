package reconcilers

import (
	"encoding/json"
	"reflect"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queueItem is one request in a work queue.
type queueItem struct {
	Task taskName `json:"task"`
	// Payload is the JSON of a request whose type is not reconcile.Request.
	Payload string `json:"payload,omitempty"`
}

// controllerHandle is a controller-runtime controller with any request type. That type may be
// unexported, and the controller's own type is internal, so this uses reflection.
type controllerHandle struct{ manager.Runnable }

func (c controllerHandle) callReconcile(item queueItem) (reconcile.Result, error) {
	if reconciler, ok := c.Runnable.(reconcile.Reconciler); ok {
		_, request := item.Task.split()
		return reconciler.Reconcile(newQuietContext(), request)
	}
	method := reflect.ValueOf(c.Runnable).MethodByName("Reconcile")
	request := reflect.New(method.Type().In(1))
	must(json.Unmarshal([]byte(item.Payload), request.Interface()))
	results := method.Call([]reflect.Value{reflect.ValueOf(newQuietContext()), request.Elem()})
	err, _ := results[1].Interface().(error)
	return results[0].Interface().(reconcile.Result), err
}

// startWatches starts the controller without workers. It returns a function that removes and
// returns the items that its event handlers have added.
func (c controllerHandle) startWatches(name string) (drainQueue func() []queueItem) {
	fields, recorder := reflect.ValueOf(c.Runnable).Elem(), &recordingQueue{}
	fields.FieldByName("MaxConcurrentReconciles").SetInt(0)
	_, hasStandardRequests := c.Runnable.(reconcile.Reconciler)
	if newQueue := fields.FieldByName("NewQueue"); hasStandardRequests {
		newQueue.Set(reflect.MakeFunc(newQueue.Type(), func([]reflect.Value) []reflect.Value {
			return []reflect.Value{reflect.ValueOf(recorder)}
		}))
	}
	go func() { must(c.Start(newQuietContext())) }()
	synctest.Wait()

	return func() (items []queueItem) {
		for _, request := range recorder.requests {
			items = append(items, queueItem{Task: taskName(name + " " + request.String())})
		}
		recorder.requests = nil
		for queue := fields.FieldByName("Queue"); !hasStandardRequests && queue.MethodByName("Len").Call(nil)[0].Int() > 0; {
			request := queue.MethodByName("Get").Call(nil)[:1]
			queue.MethodByName("Done").Call(request)
			items = append(items, encodeRequest(name, request[0]))
		}
		return items
	}
}

// encodeRequest names the task after the request's fields Namespace and Name, if it has them.
func encodeRequest(controller string, request reflect.Value) queueItem {
	if request.Kind() == reflect.Struct {
		for field := range request.Type().Fields() {
			if !field.IsExported() {
				failSuite("request type %s of controller %s has the unexported field %s, which is not supported", request.Type(), controller, field.Name)
			}
		}
	}
	payload := mustGet(json.Marshal(request.Interface()))
	var key reconcile.Request
	_ = json.Unmarshal(payload, &key)
	return queueItem{taskName(controller + " " + key.String()), string(payload)}
}

// recordingQueue records each added request, whatever its delay.
type recordingQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	requests []reconcile.Request
}

func (q *recordingQueue) Add(request reconcile.Request)                       { q.requests = append(q.requests, request) }
func (q *recordingQueue) AddAfter(request reconcile.Request, _ time.Duration) { q.Add(request) }
func (q *recordingQueue) AddRateLimited(request reconcile.Request)            { q.Add(request) }

func (q *recordingQueue) AddWithOpts(_ priorityqueue.AddOpts, requests ...reconcile.Request) {
	q.requests = append(q.requests, requests...)
}
