package reconcilers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// defaultFieldManager is the name that the API server derives from a controller's user agent.
const defaultFieldManager = "manager"

// RoundTrip serves the Kubernetes REST API in memory, for any client built from the manager's
// configuration.
func (s *apiServer) RoundTrip(httpRequest *http.Request) (*http.Response, error) {
	request := s.parseRequest(httpRequest)
	var body []byte
	var err error
	if httpRequest.Method == http.MethodGet {
		body, err = s.serveRead(httpRequest, request)
	} else {
		body, err = s.serveWrite(httpRequest, request)
	}
	statusCode := http.StatusOK
	if err != nil {
		statusError, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			statusError = apierrors.NewBadRequest(err.Error())
		}
		statusCode, body = int(statusError.ErrStatus.Code), encodeStatus(statusError.ErrStatus)
	}
	return &http.Response{
		StatusCode: statusCode,
		Header:     http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}, nil
}

func encodeStatus(status metav1.Status) []byte {
	status.APIVersion, status.Kind = "v1", "Status"
	return mustGet(json.Marshal(status))
}

// parseRequest returns the kind, namespace, name and subresource in the URL of httpRequest.
func (s *apiServer) parseRequest(httpRequest *http.Request) (request writeRequest) {
	// With an empty group inserted for the core API: apis/GROUP/VERSION/[namespaces/NS/]RESOURCE/NAME/SUBRESOURCE.
	urlPath := strings.TrimPrefix(httpRequest.URL.Path, "/")
	if suffix, isCore := strings.CutPrefix(urlPath, "api/"); isCore {
		urlPath = "apis//" + suffix
	}
	segments := append(strings.Split(urlPath, "/"), make([]string, 8)...)
	groupVersion, segments := schema.GroupVersion{Group: segments[1], Version: segments[2]}, segments[3:]
	if _, isNamespaced := s.kinds[groupVersion.WithResource(segments[2])]; isNamespaced && segments[0] == "namespaces" {
		request.namespace, segments = segments[1], segments[2:]
	}
	kind, isKnown := s.kinds[groupVersion.WithResource(segments[0])]
	request.kind, request.name, request.subresource = kind, segments[1], segments[2]
	isCollectionDelete := httpRequest.Method == http.MethodDelete && request.name == ""
	isSupported := request.subresource == "" || request.subresource == statusSubresource
	if !isKnown || !isSupported || isCollectionDelete || httpRequest.URL.Query().Has("watch") {
		failSuite("the in-memory API server does not support %s %s", httpRequest.Method, httpRequest.URL.RequestURI())
	}
	return request
}

func (s *apiServer) serveRead(httpRequest *http.Request, request writeRequest) ([]byte, error) {
	reader, ctx := objectReader{server: s}, httpRequest.Context()
	if request.name != "" {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(request.kind)
		err := reader.Get(ctx, client.ObjectKey{Namespace: request.namespace, Name: request.name}, object)
		return mustGet(object.MarshalJSON()), err
	}
	query := httpRequest.URL.Query()
	labelSelector, labelError := labels.Parse(query.Get("labelSelector"))
	fieldSelector, fieldError := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelError, fieldError); err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(request.kind.GroupVersion().WithKind(request.kind.Kind + "List"))
	err := reader.List(ctx, list, &client.ListOptions{Namespace: request.namespace, LabelSelector: labelSelector, FieldSelector: fieldSelector})
	return mustGet(list.MarshalJSON()), err
}

func (s *apiServer) serveWrite(httpRequest *http.Request, request writeRequest) ([]byte, error) {
	query := httpRequest.URL.Query()
	request.verb = map[string]verb{
		http.MethodPost: verbCreate, http.MethodPut: verbUpdate, http.MethodPatch: verbPatch, http.MethodDelete: verbDelete,
	}[httpRequest.Method]
	request.patchType = types.PatchType(httpRequest.Header.Get("Content-Type"))
	request.fieldManager = cmp.Or(query.Get("fieldManager"), defaultFieldManager)
	request.force, request.dryRun = query.Get("force") == "true", query.Has("dryRun")
	if httpRequest.Body != nil {
		request.body = mustGet(io.ReadAll(httpRequest.Body))
	}
	if request.patchType == types.ApplyYAMLPatchType {
		request.verb = verbApply
		if !json.Valid(request.body) {
			request.body = mustGet(yaml.YAMLToJSON(request.body))
		}
	}
	if request.verb == verbDelete && len(request.body) > 0 {
		must(json.Unmarshal(request.body, &request.deleteOptions))
		request.dryRun = request.dryRun || len(request.deleteOptions.DryRun) > 0
	}

	call := &apiCall{Name: request.describe(), Conditional: bytes.Contains(request.body, []byte(`"resourceVersion"`))}
	var written *storedObject
	err := s.serveCall(httpRequest.Context(), call, func(editor *Editor) (err error) {
		written, err = s.write(editor, request)
		return err
	})
	if written == nil {
		return encodeStatus(metav1.Status{Status: metav1.StatusSuccess}), err
	}
	return written.data, err
}
