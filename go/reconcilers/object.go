package reconcilers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objectID is an object's resourceVersion. 0 means that the object does not exist.
type objectID uint64

// objectKey identifies an object across its versions.
type objectKey struct{ kind, group, namespace, name string }

func newObjectKey(kind schema.GroupVersionKind, namespace, name string) objectKey {
	return objectKey{kind.Kind, kind.Group, namespace, name}
}

func (key objectKey) String() string { return key.kind + "/" + key.name }

// storedObject is one immutable version of an API object.
type storedObject struct {
	metav1.PartialObjectMetadata
	key  objectKey
	id   objectID
	data json.RawMessage
	// decoded caches data for each Go type that it has been read as.
	decoded map[reflect.Type]runtime.Object
}

func parseObject(data []byte) *storedObject {
	object := &storedObject{data: data, decoded: map[reflect.Type]runtime.Object{}}
	must(json.Unmarshal(data, &object.PartialObjectMetadata))
	object.key = newObjectKey(object.GroupVersionKind(), object.Namespace, object.Name)
	object.id = objectID(mustGet(strconv.ParseUint(object.ResourceVersion, 10, 64)))
	return object
}

func (object *storedObject) getID() objectID {
	if object == nil {
		return 0
	}
	return object.id
}

// copyInto overwrites target, which may be typed, unstructured or metadata-only.
func (object *storedObject) copyInto(target runtime.Object) {
	targetType := reflect.TypeOf(target).Elem()
	decoded, ok := object.decoded[targetType]
	if !ok {
		decoded = reflect.New(targetType).Interface().(runtime.Object)
		must(json.Unmarshal(object.data, decoded))
		object.decoded[targetType] = decoded
	}
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(decoded.DeepCopyObject()).Elem())
}

// decodeAs returns a copy of object, or nil if object is nil.
func decodeAs[T client.Object](object *storedObject) (result T) {
	if object != nil {
		result = newObject[T]()
		object.copyInto(result)
	}
	return result
}

func newObject[T client.Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

// change is the effect of a write. before is nil for a creation, and after for a removal.
type change struct{ before, after *storedObject }

// getObject returns the newest version of the changed object.
func (c change) getObject() *storedObject { return cmp.Or(c.after, c.before) }

// store is an immutable set of objects, sorted by key.
type store []*storedObject

func newStore(objects []*storedObject) store {
	return slices.SortedFunc(slices.Values(objects), func(a, b *storedObject) int { return compareKey(a, b.key) })
}

func compareKey(object *storedObject, key objectKey) int {
	own := object.key
	return cmp.Or(cmp.Compare(own.kind, key.kind), cmp.Compare(own.group, key.group),
		cmp.Compare(own.namespace, key.namespace), cmp.Compare(own.name, key.name))
}

func (s store) find(key objectKey) *storedObject {
	if index, exists := slices.BinarySearchFunc(s, key, compareKey); exists {
		return s[index]
	}
	return nil
}

func (s store) withChange(c change) store {
	index, exists := slices.BinarySearchFunc(s, c.getObject().key, compareKey)
	head, tail := s[:index], s[index:]
	if exists {
		tail = tail[1:]
	}
	if c.after == nil {
		return slices.Concat(head, tail)
	}
	return slices.Concat(head, store{c.after}, tail)
}

// withKind replaces the objects of kind with replacements. It returns s if kind is "".
func (s store) withKind(kind string, replacements store) store {
	if kind == "" {
		return s
	}
	hasKind := func(object *storedObject) bool { return object.Kind == kind }
	return newStore(append(slices.DeleteFunc(slices.Clone(s), hasKind), replacements...))
}

// selector is one read, as rollcheck records it to decide when a cached answer still applies. It
// must match every object that the read can return. An empty field matches any object.
type selector struct {
	Kind      string            `json:"kind,omitempty"`
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Owner is the UID in one of the object's ownerReferences.
	Owner types.UID `json:"owner,omitempty"`
}

func (s selector) matches(object *storedObject) bool {
	if cmp.Or(s.Kind, object.Kind) != object.Kind || cmp.Or(s.Name, object.Name) != object.Name ||
		cmp.Or(s.Namespace, object.Namespace) != object.Namespace {
		return false
	}
	for key, expected := range s.Labels {
		if value, ok := object.Labels[key]; !ok || value != expected {
			return false
		}
	}
	isOwner := func(reference metav1.OwnerReference) bool { return reference.UID == s.Owner }
	return s.Owner == "" || slices.ContainsFunc(object.OwnerReferences, isOwner)
}

// suiteError is a fault of the suite or of this package, not of a reconciler. As a panic value it
// ends the run, and does not violate no-panic.
type suiteError struct{ error }

func must(err error) {
	if err != nil {
		panic(suiteError{err})
	}
}

func mustGet[T any](value T, err error) T {
	must(err)
	return value
}

func failSuite(format string, arguments ...any) { must(fmt.Errorf(format, arguments...)) }
