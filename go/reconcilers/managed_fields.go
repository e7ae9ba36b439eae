package reconcilers

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// customResourceSchema has the merge keys that every custom resource shares. All its other lists
// are atomic, and its maps are granular.
const customResourceSchema = `types:
- name: resource
  map:
    elementType: {namedType: any}
    fields:
    - name: metadata
      type:
        map:
          elementType: {namedType: any}
          fields:
          - name: finalizers
            type: {list: {elementType: {scalar: string}, elementRelationship: associative}}
          - name: ownerReferences
            type: {list: {elementType: {namedType: atomic}, elementRelationship: associative, keys: [uid]}}
    - name: status
      type:
        map:
          elementType: {namedType: any}
          fields:
          - name: conditions
            type: {list: {elementType: {namedType: any}, elementRelationship: associative, keys: [type]}}
- name: any
  scalar: untyped
  list: {elementType: {namedType: atomic}, elementRelationship: atomic}
  map: {elementType: {namedType: any}, elementRelationship: separable}
- name: atomic
  scalar: untyped
  list: {elementType: {namedType: atomic}, elementRelationship: atomic}
  map: {elementType: {namedType: atomic}, elementRelationship: atomic}
`

var getCustomResourceType = sync.OnceValue(func() typed.ParseableType {
	return mustGet(typed.NewParser(customResourceSchema)).Type("resource")
})

// customResourceConverter converts unstructured objects with customResourceSchema.
type customResourceConverter struct{ managedfields.TypeConverter }

func (customResourceConverter) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return getCustomResourceType().FromUnstructured(object.(*unstructured.Unstructured).Object, options...)
}

// singleVersionScheme is the converter, defaulter and creator for unstructured objects.
type singleVersionScheme struct{ runtime.ObjectConvertor }

func (singleVersionScheme) Default(runtime.Object) {}

func (singleVersionScheme) ConvertToVersion(object runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return object, nil
}

func (singleVersionScheme) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	return toUnstructured(nil, kind), nil
}

type fieldManagerKey struct {
	kind        schema.GroupVersionKind
	subresource string
}

func (s *apiServer) getFieldManager(request writeRequest) *managedfields.FieldManager {
	key := fieldManagerKey{request.kind, request.subresource}
	if s.fieldManagers[key] == nil {
		var converter managedfields.TypeConverter = customResourceConverter{managedfields.NewDeducedTypeConverter()}
		builtIn := applyconfigurations.NewTypeConverter(clientscheme.Scheme)
		if _, err := builtIn.ObjectToTyped(toUnstructured(nil, key.kind)); err == nil {
			converter = builtIn
		}
		scheme := singleVersionScheme{}
		s.fieldManagers[key] = mustGet(managedfields.NewDefaultCRDFieldManager(
			converter, scheme, scheme, scheme, key.kind, key.kind.GroupVersion(), key.subresource, nil))
	}
	return s.fieldManagers[key]
}

// applyFields returns the result of a server-side apply.
func (s *apiServer) applyFields(request writeRequest, old *storedObject) ([]byte, error) {
	applied := &unstructured.Unstructured{}
	if err := applied.UnmarshalJSON(request.body); err != nil {
		return nil, err
	}
	if request.subresource != statusSubresource {
		delete(applied.Object, "status")
	}
	merged, err := s.getFieldManager(request).Apply(toUnstructured(old, request.kind), applied, request.fieldManager, request.force)
	if err != nil {
		return nil, err
	}
	return json.Marshal(merged)
}

// updateManagedFields records the owner of the fields that a write other than an apply changes.
// Writes to the status are not recorded, because their history would multiply the states.
func (s *apiServer) updateManagedFields(request writeRequest, old *storedObject, object client.Object) {
	entries := object.GetManagedFields()
	if request.verb != verbApply && request.subresource == "" {
		updated := &unstructured.Unstructured{Object: mustGet(runtime.DefaultUnstructuredConverter.ToUnstructured(object))}
		result := s.getFieldManager(request).UpdateNoErrors(toUnstructured(old, request.kind), updated, request.fieldManager)
		entries = result.(*unstructured.Unstructured).GetManagedFields()
	}
	for index := range entries {
		entries[index].Time = nil
	}
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Manager, b.Manager))
	})
	object.SetManagedFields(entries)
}

// toUnstructured returns a copy of object, or an empty object of kind if object is nil.
func toUnstructured(object *storedObject, kind schema.GroupVersionKind) *unstructured.Unstructured {
	result := cmp.Or(decodeAs[*unstructured.Unstructured](object), &unstructured.Unstructured{})
	result.SetGroupVersionKind(kind)
	return result
}
