package reconcilers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objectReader serves Get and List without serializing the objects.
type objectReader struct {
	server   *apiServer
	isCached bool
}

type indexKey struct {
	kind  schema.GroupKind
	field string
}

func (r objectReader) newCall(name string, kind schema.GroupVersionKind) *apiCall {
	return &apiCall{Name: name, Cached: r.isCached, Constant: slices.Contains(r.server.suite.ConstantKinds, kind.Kind)}
}

func (r objectReader) Get(ctx context.Context, name client.ObjectKey, target client.Object, _ ...client.GetOption) error {
	kind := r.server.getKind(target)
	key := newObjectKey(kind, name.Namespace, name.Name)
	if mapping, err := r.server.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return err
	} else if mapping.Scope == meta.RESTScopeRoot {
		key.namespace = ""
	}
	var object *storedObject
	err := r.server.serveCall(ctx, r.newCall("get "+key.String(), kind), func(editor *Editor) error {
		if object = editor.findObject(key); object == nil {
			return apierrors.NewNotFound(getResource(kind), key.name)
		}
		return nil
	})
	if err == nil {
		checkVersion(object, kind)
		object.copyInto(target)
	}
	return err
}

func (r objectReader) List(ctx context.Context, target client.ObjectList, listOptions ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(listOptions)
	kind := r.server.getKind(target)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	var objects []*storedObject
	err := r.server.serveCall(ctx, r.newCall("list "+kind.Kind, kind), func(editor *Editor) error {
		objects = editor.selectObjects(selector{Kind: kind.Kind, Namespace: options.Namespace, Labels: getExactLabels(options.LabelSelector)})
		return nil
	})
	if err != nil {
		return err
	}
	var items []runtime.Object
	for _, object := range objects {
		matchesFields, err := r.matchFields(object, options.FieldSelector)
		if err != nil {
			return err
		}
		matchesLabels := options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(object.Labels))
		isWithinLimit := options.Limit == 0 || int64(len(items)) < options.Limit
		if object.key.group == kind.Group && matchesLabels && matchesFields && isWithinLimit {
			checkVersion(object, kind)
			item := r.newItem(target, kind)
			object.copyInto(item)
			items = append(items, item)
		}
	}
	return meta.SetList(target, items)
}

func (r objectReader) newItem(list client.ObjectList, kind schema.GroupVersionKind) client.Object {
	switch list.(type) {
	case *unstructured.UnstructuredList:
		return &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}
	}
	return r.server.newObject(kind)
}

// matchFields evaluates fieldSelector with the registered indexes.
func (r objectReader) matchFields(object *storedObject, fieldSelector fields.Selector) (bool, error) {
	if fieldSelector == nil {
		return true, nil
	}
	for _, requirement := range fieldSelector.Requirements() {
		var values []string
		if index, ok := r.server.indexes[indexKey{object.GroupVersionKind().GroupKind(), requirement.Field}]; ok {
			values = index(r.server.decodeObject(object))
		} else if r.isCached {
			return false, fmt.Errorf("index with name field:%s does not exist", requirement.Field)
		} else {
			content := decodeAs[*unstructured.Unstructured](object).Object
			value, _, _ := unstructured.NestedString(content, strings.Split(requirement.Field, ".")...)
			values = []string{value}
		}
		if slices.Contains(values, requirement.Value) == (requirement.Operator == selection.NotEquals) {
			return false, nil
		}
	}
	return true, nil
}

// decodeObject returns a copy of object with the Go type that the scheme has for it.
func (s *apiServer) decodeObject(object *storedObject) client.Object {
	if object == nil {
		return nil
	}
	decoded := s.newObject(object.GroupVersionKind())
	object.copyInto(decoded)
	return decoded
}

// getExactLabels returns the labels for which labelSelector requires a single value.
func getExactLabels(labelSelector labels.Selector) map[string]string {
	if labelSelector == nil {
		return nil
	}
	exact := map[string]string{}
	requirements, _ := labelSelector.Requirements()
	for _, requirement := range requirements {
		if value, ok := labelSelector.RequiresExactMatch(requirement.Key()); ok {
			exact[requirement.Key()] = value
		}
	}
	return exact
}

func checkVersion(object *storedObject, requested schema.GroupVersionKind) {
	if object.GroupVersionKind() != requested {
		failSuite("%s is stored as %s and requested as %s; conversion between versions is not supported",
			object.key, object.APIVersion, requested.GroupVersion())
	}
}
