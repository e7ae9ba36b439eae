package reconcilers

import (
	"cmp"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// View reads the objects of one state, and returns copies. A function that takes a View must depend
// on nothing else, because rollcheck caches its result for the objects that it read.
type View struct {
	server  *apiServer
	objects store
	reads   *[]selector
	now     time.Time
}

// Now returns the time of the fake clock.
func (view *View) Now() time.Time { return view.now }

// List returns every object of type T, sorted by namespace and name.
func (view *View) List[T client.Object]() []T {
	return decodeAll[T](view.selectObjects(selector{Kind: view.server.getKind(newObject[T]()).Kind}))
}

// ListOwned returns the objects of type T that have owner in their ownerReferences.
func (view *View) ListOwned[T client.Object](owner client.Object) []T {
	kind := view.server.getKind(newObject[T]()).Kind
	return decodeAll[T](view.selectObjects(selector{Kind: kind, Owner: owner.GetUID()}))
}

// First returns the first object of type T, or nil if there is none.
func (view *View) First[T client.Object]() (first T) {
	if objects := view.List[T](); len(objects) > 0 {
		first = objects[0]
	}
	return first
}

// Get returns the named object of type T, or nil if it does not exist.
func (view *View) Get[T client.Object](namespace, name string) T {
	return decodeAs[T](view.findObject(newObjectKey(view.server.getKind(newObject[T]()), namespace, name)))
}

// GetUnstructured is [View.Get] for a kind that has no Go type.
func (view *View) GetUnstructured(kind, namespace, name string) *unstructured.Unstructured {
	for _, object := range view.selectObjects(selector{Kind: kind, Namespace: namespace, Name: name}) {
		return decodeAs[*unstructured.Unstructured](object)
	}
	return nil
}

// ListUnstructured is [View.List] for a kind that has no Go type.
func (view *View) ListUnstructured(kind string) []*unstructured.Unstructured {
	return decodeAll[*unstructured.Unstructured](view.selectObjects(selector{Kind: kind}))
}

func decodeAll[T client.Object](objects []*storedObject) (decoded []T) {
	for _, object := range objects {
		decoded = append(decoded, decodeAs[T](object))
	}
	return decoded
}

func (view *View) selectObjects(read selector) (matching []*storedObject) {
	*view.reads = append(*view.reads, read)
	for _, object := range view.objects {
		if read.matches(object) {
			matching = append(matching, object)
		}
	}
	return matching
}

func (view *View) findObject(key objectKey) *storedObject {
	*view.reads = append(*view.reads, selector{Kind: key.kind, Namespace: key.namespace, Name: key.name})
	return view.objects.find(key)
}

// withChange returns the view after c. Its reads are recorded with those of view.
func (view *View) withChange(c change) *View {
	after := *view
	after.objects = view.objects.withChange(c)
	return &after
}

// Editor is a [View] that can also write. Its writes include the status, run the suite's webhooks,
// and take effect together. A rejected write is an error in the suite, and ends the run.
type Editor struct {
	*View
	changes []change
	// createdCount is the number of objects that the reconcile key had created before this call.
	createdCount int
}

// Create creates object. An ownerReference without a UID gets that of the existing owner.
func (editor *Editor) Create(object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	references := object.GetOwnerReferences()
	for index, reference := range references {
		for _, owner := range editor.selectObjects(selector{Kind: reference.Kind, Name: reference.Name}) {
			references[index].UID = cmp.Or(reference.UID, owner.UID)
		}
	}
	object.SetOwnerReferences(references)
	editor.writeObject(verbCreate, object)
}

// Update replaces object, if it still exists.
func (editor *Editor) Update(object client.Object) { editor.writeObject(verbUpdate, object) }

// Delete requests the deletion of object, if it still exists. Finalizers delay its removal.
func (editor *Editor) Delete(object client.Object, options ...client.DeleteOption) {
	request := editor.newRequest(verbDelete, object)
	request.deleteOptions = *(&client.DeleteOptions{}).ApplyOptions(options).AsDeleteOptions()
	_, err := editor.server.write(editor, request)
	must(client.IgnoreNotFound(err))
}

func (editor *Editor) writeObject(verb verb, object client.Object) {
	request := editor.newRequest(verb, object)
	object = object.DeepCopyObject().(client.Object)
	object.GetObjectKind().SetGroupVersionKind(request.kind)
	object.SetResourceVersion("")
	object.SetNamespace(request.namespace)
	request.body = mustGet(json.Marshal(object))
	_, err := editor.server.write(editor, request)
	must(client.IgnoreNotFound(err))
}

func (editor *Editor) newRequest(verb verb, object client.Object) writeRequest {
	request := writeRequest{
		verb: verb, kind: editor.server.getKind(object), subresource: wholeObject,
		name: object.GetName(), namespace: object.GetNamespace(),
	}
	mapping := mustGet(editor.server.mapper.RESTMapping(request.kind.GroupKind(), request.kind.Version))
	if request.namespace == "" && mapping.Scope == meta.RESTScopeNamespace {
		request.namespace = metav1.NamespaceDefault
	}
	return request
}

func (editor *Editor) recordChange(c change) {
	editor.View = editor.withChange(c)
	editor.changes = append(editor.changes, c)
}
