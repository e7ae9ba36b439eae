package capi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// fakeAPIServer extends the fake client with the API server behaviour that the reconcilers depend
// on.
type fakeAPIServer struct {
	client.WithWatch
	newBuilder func() *fake.ClientBuilder
	resetCount int
	// rejectInfraMachines makes cloning the template fail, as a provider's webhook can.
	rejectInfraMachines bool
}

func newFakeAPIServer() *fakeAPIServer {
	scheme := runtime.NewScheme()
	must(errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)))
	for _, kind := range providerKinds {
		scheme.AddKnownTypeWithName(providerGroupVersion.WithKind(kind), &unstructured.Unstructured{})
		scheme.AddKnownTypeWithName(providerGroupVersion.WithKind(kind+"List"), &unstructured.UnstructuredList{})
	}
	decoder, mapper := serializer.NewCodecFactory(scheme).UniversalDecoder(), testrestmapper.TestOnlyStaticRESTMapper(scheme)
	s := &fakeAPIServer{newBuilder: func() *fake.ClientBuilder {
		// The default tracker computes managedFields, which is much slower than the reconcile.
		return fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(mapper).
			WithObjectTracker(clienttesting.NewObjectTracker(scheme, decoder)).WithReturnManagedFields().
			WithStatusSubresource(&clusterv1.MachineDeployment{}, &clusterv1.MachineSet{}, &clusterv1.Machine{})
	}}
	s.resetObjects(nil)
	return s
}

// resetObjects replaces all stored objects with objects.
func (s *fakeAPIServer) resetObjects(objects []client.Object) {
	// Reconcilers cache no-op applies by resourceVersion, so a version must never be reused.
	s.resetCount++
	version := strconv.Itoa(s.resetCount * 1000)
	for _, object := range objects {
		setServerFields(object)
		object.SetResourceVersion(version)
	}
	s.WithWatch = s.newBuilder().WithObjects(objects...).Build()
}

// setServerFields sets uid and managedFields. Without them, Cluster API uses the reconcile to
// repair them.
func setServerFields(object client.Object) {
	object.SetUID(types.UID(object.GetName()))
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: "rollcheck", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: []byte("{}")},
	}})
}

// Apply creates the object or merge-patches it, and skips a no-op write. Unlike server-side apply,
// it does not remove fields that configuration omits.
func (s *fakeAPIServer) Apply(ctx context.Context, configuration runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	body, err := json.Marshal(configuration)
	applied, stored := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := errors.Join(err, applied.UnmarshalJSON(body)); err != nil {
		return err
	}
	stored.SetGroupVersionKind(applied.GroupVersionKind())
	switch err = s.Get(ctx, client.ObjectKeyFromObject(applied), stored); {
	case apierrors.IsNotFound(err):
		setServerFields(applied)
		stored, err = applied, s.Create(ctx, applied)
	case err == nil && !containsFields(stored.Object, applied.Object):
		err = s.Patch(ctx, stored, client.RawPatch(types.MergePatchType, body))
	}
	if err != nil {
		return err
	}
	body, err = stored.MarshalJSON()
	return errors.Join(err, json.Unmarshal(body, configuration))
}

func containsFields(superset, subset any) bool {
	fields, isObject := subset.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(superset, subset)
	}
	stored, _ := superset.(map[string]any)
	for name, value := range fields {
		if !containsFields(stored[name], value) {
			return false
		}
	}
	return true
}

// Create rejects InfraMachines if rejectInfraMachines is set.
func (s *fakeAPIServer) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if s.rejectInfraMachines && object.GetObjectKind().GroupVersionKind().Kind == infraMachineKind {
		return apierrors.NewBadRequest("the provider rejected the InfraMachine template")
	}
	return s.WithWatch.Create(ctx, object, options...)
}

// RoundTrip serves the DELETE requests that Cluster API sends without its client in order to read
// the response. It performs no network I/O.
func (s *fakeAPIServer) RoundTrip(request *http.Request) (*http.Response, error) {
	collection, name := path.Split(request.URL.Path)
	kind, err := s.RESTMapper().KindFor(clusterv1.GroupVersion.WithResource(path.Base(collection)))
	if err != nil || request.Method != http.MethodDelete {
		return nil, fmt.Errorf("rollcheck/capi does not serve %s %s", request.Method, request.URL.Path)
	}
	ctx, key := request.Context(), client.ObjectKey{Namespace: namespace, Name: name}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := errors.Join(s.Get(ctx, key, object), s.Delete(ctx, object), client.IgnoreNotFound(s.Get(ctx, key, object))); err != nil {
		return nil, err
	}
	body, err := object.MarshalJSON()
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}, err
}
