package reconcilers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type verb string

const (
	verbCreate verb = "create"
	verbUpdate verb = "update"
	verbPatch  verb = "patch"
	verbApply  verb = "apply"
	verbDelete verb = "delete"
)

const (
	statusSubresource = "status"
	// wholeObject is the subresource of an [Editor]'s writes, which set the spec and the status.
	wholeObject = "*"
	// podGracePeriodSeconds is the default of terminationGracePeriodSeconds.
	podGracePeriodSeconds = 30
)

type writeRequest struct {
	verb                         verb
	kind                         schema.GroupVersionKind
	namespace, name, subresource string
	body                         []byte
	patchType                    types.PatchType
	// fieldManager is empty if managedFields are not updated.
	fieldManager  string
	force, dryRun bool
	deleteOptions metav1.DeleteOptions
}

func (request writeRequest) describe() string {
	description := fmt.Sprint(request.verb, " ", path.Join(request.kind.Kind, request.name, request.subresource))
	if request.dryRun {
		return description + " (dry run)"
	}
	return description
}

// writeCacheKey has every input of an update whose webhooks read nothing.
type writeCacheKey struct {
	old         objectID
	requestHash uint64
}

// write executes request. It returns the resulting object, or nil if a deletion removed it.
func (s *apiServer) write(editor *Editor, request writeRequest) (*storedObject, error) {
	if request.verb == verbCreate {
		var header metav1.PartialObjectMetadata
		if err := json.Unmarshal(request.body, &header); err != nil {
			return nil, err
		}
		if request.name = header.Name; request.name == "" {
			request.name = header.GenerateName + utilrand.String(5)
		}
	}
	old := editor.findObject(newObjectKey(request.kind, request.namespace, request.name))
	isCreation := request.verb == verbCreate || request.verb == verbApply && request.subresource == ""
	switch {
	case old == nil && !isCreation:
		return nil, apierrors.NewNotFound(getResource(request.kind), request.name)
	case old != nil && request.verb == verbCreate:
		return nil, apierrors.NewAlreadyExists(getResource(request.kind), request.name)
	}

	result, err := s.computeResultCached(editor, request, old)
	if err != nil {
		return nil, err
	}
	stored := result
	hasGracePeriod := result.DeletionGracePeriodSeconds != nil && *result.DeletionGracePeriodSeconds > 0
	if result.DeletionTimestamp != nil && len(result.Finalizers) == 0 && !hasGracePeriod {
		stored = nil
	}
	if !request.dryRun && stored.getID() != old.getID() {
		editor.recordChange(change{old, stored})
	}
	if request.verb == verbDelete {
		return stored, nil
	}
	return result, nil
}

// computeResultCached avoids repeating a field merge, which costs as much as a whole reconcile.
func (s *apiServer) computeResultCached(editor *Editor, request writeRequest, old *storedObject) (*storedObject, error) {
	hash := computeHash(request.describe(), request.patchType, request.fieldManager, request.force,
		string(request.body), string(mustGet(json.Marshal(request.deleteOptions))), editor.now.Unix())
	key := writeCacheKey{old.getID(), hash}
	if result, ok := s.writeCache[key]; ok {
		return result, nil
	}
	readCount := len(*editor.reads)
	result, err := s.computeResult(editor, request, old)
	if err == nil && old != nil && len(*editor.reads) == readCount && s.metadata.isCanonical() {
		s.writeCache[key] = result
	}
	return result, err
}

func (s *apiServer) computeResult(editor *Editor, request writeRequest, old *storedObject) (*storedObject, error) {
	if old != nil {
		checkVersion(old, request.kind)
	}
	if request.verb == verbDelete {
		object := s.decodeObject(old)
		err := markDeleted(object, request)
		return s.finishObject(editor, old, object), err
	}
	data, err := s.applyRequest(request, old)
	if err != nil {
		return nil, err
	}
	if err := checkPreconditions(data, old, request); err != nil {
		return nil, err
	}
	if data, err = s.callWebhooks(editor, request, old, restrictToSubresource(data, old, request.subresource)); err != nil {
		return nil, err
	}
	object := s.newObject(request.kind)
	if err := json.Unmarshal(data, object); err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(request.kind)
	object.SetNamespace(request.namespace)
	object.SetName(request.name)
	s.updateManagedFields(request, old, object)
	if old == nil {
		object.SetUID(s.metadata.newUID(editor.View, object))
		object.SetCreationTimestamp(s.metadata.newCreationTimestamp(editor))
	} else {
		object.SetUID(old.UID)
		object.SetCreationTimestamp(old.CreationTimestamp)
		object.SetDeletionTimestamp(old.DeletionTimestamp)
		object.SetDeletionGracePeriodSeconds(old.DeletionGracePeriodSeconds)
	}
	return s.finishObject(editor, old, object), nil
}

// applyRequest returns the JSON of the object that request asks for.
func (s *apiServer) applyRequest(request writeRequest, old *storedObject) ([]byte, error) {
	switch {
	case request.verb == verbApply:
		return s.applyFields(request, old)
	case request.verb != verbPatch:
		return request.body, nil
	case request.patchType == types.MergePatchType:
		return jsonpatch.MergePatch(old.data, request.body)
	case request.patchType == types.StrategicMergePatchType:
		return strategicpatch.StrategicMergePatch(old.data, request.body, s.newObject(request.kind))
	}
	patch, err := jsonpatch.DecodePatch(request.body)
	if err != nil {
		return nil, err
	}
	return patch.Apply(old.data)
}

// restrictToSubresource reverts the fields of data that a write to subresource cannot change.
// Every kind is treated as having a status subresource.
func restrictToSubresource(data []byte, old *storedObject, subresource string) []byte {
	if subresource == wholeObject {
		return data
	}
	requested, previous := splitFields(data), map[string]json.RawMessage{}
	if old != nil {
		previous = splitFields(old.data)
	}
	result, statusSource := requested, previous
	if subresource == statusSubresource {
		result, statusSource = previous, requested
	}
	delete(result, "status")
	if status, ok := statusSource["status"]; ok {
		result["status"] = status
	}
	return mustGet(json.Marshal(result))
}

func splitFields(data []byte) (fields map[string]json.RawMessage) {
	must(json.Unmarshal(data, &fields))
	return fields
}

// checkPreconditions compares the uid and resourceVersion in data with those of old.
func checkPreconditions(data []byte, old *storedObject, request writeRequest) error {
	var requested struct {
		Metadata struct{ UID, ResourceVersion string }
	}
	must(json.Unmarshal(data, &requested))
	var uid, version string
	if old != nil {
		uid, version = string(old.UID), old.ResourceVersion
	}
	if request.verb != verbCreate && cmp.Or(requested.Metadata.UID, uid) != uid ||
		cmp.Or(requested.Metadata.ResourceVersion, version) != version {
		return newConflictError(request)
	}
	return nil
}

func newConflictError(request writeRequest) error {
	return apierrors.NewConflict(getResource(request.kind), request.name, errors.New("the uid or resourceVersion has changed"))
}

// markDeleted sets the deletion timestamp, the grace period and any finalizer for propagation.
func markDeleted(object client.Object, request writeRequest) error {
	options := request.deleteOptions
	if expected := options.Preconditions; expected != nil && (expected.UID != nil && *expected.UID != object.GetUID() ||
		expected.ResourceVersion != nil && *expected.ResourceVersion != object.GetResourceVersion()) {
		return newConflictError(request)
	}
	if object.GetDeletionTimestamp() == nil {
		object.SetDeletionTimestamp(new(metav1.Now()))
		object.SetDeletionGracePeriodSeconds(new(int64(0)))
		if request.kind.GroupKind() == (schema.GroupKind{Kind: "Pod"}) {
			object.SetDeletionGracePeriodSeconds(new(int64(podGracePeriodSeconds)))
		}
	}
	if options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0 {
		object.SetDeletionGracePeriodSeconds(options.GracePeriodSeconds)
	}
	if options.PropagationPolicy != nil {
		finalizer, ok := propagationFinalizers[*options.PropagationPolicy]
		if ok && !slices.Contains(object.GetFinalizers(), finalizer) {
			object.SetFinalizers(append(object.GetFinalizers(), finalizer))
		}
	}
	return nil
}

// finishObject runs the mutators, and sets generation and resourceVersion. It returns old if nothing
// else has changed.
func (s *apiServer) finishObject(editor *Editor, old *storedObject, object client.Object) *storedObject {
	for _, mutate := range s.mutators {
		mutate(object)
	}
	specHash := computeSpecHash(mustGet(json.Marshal(object)), object.GetDeletionTimestamp() != nil)
	object.SetGeneration(s.metadata.newGeneration(old, specHash))
	// The placeholder is replaced after the comparison with old.
	const placeholder = "unassigned"
	object.SetResourceVersion(placeholder)
	data := s.metadata.normalize(mustGet(json.Marshal(object)), object.GetGeneration(), editor.now)
	withVersion := func(id objectID) []byte {
		return bytes.Replace(data, []byte(`"resourceVersion":"`+placeholder), fmt.Append(nil, `"resourceVersion":"`, id), 1)
	}
	if old != nil && bytes.Equal(withVersion(old.id), old.data) {
		return old
	}
	id := s.metadata.newResourceVersion(data)
	return s.metadata.internObject(id, withVersion(id))
}

// computeSpecHash hashes everything whose change increments metadata.generation.
func computeSpecHash(data []byte, isDeleting bool) uint64 {
	fields := splitFields(data)
	delete(fields, "metadata")
	delete(fields, "status")
	parts := []any{isDeleting}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, name, string(fields[name]))
	}
	return computeHash(parts...)
}
