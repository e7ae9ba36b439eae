package reconcilers

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// metadataSource assigns the fields that the API server owns.
type metadataSource interface {
	isCanonical() bool
	newUID(view *View, object client.Object) types.UID
	newCreationTimestamp(editor *Editor) metav1.Time
	newGeneration(old *storedObject, specHash uint64) int64
	// normalize returns the JSON to store for an object.
	normalize(data []byte, generation int64, clock time.Time) []byte
	newResourceVersion(data []byte) objectID
	internObject(id objectID, data []byte) *storedObject
}

func computeHash(parts ...any) uint64 {
	digest := xxhash.New()
	_, _ = fmt.Fprintln(digest, parts...)
	return digest.Sum64()
}

// countingMetadata behaves like a real API server: every field counts up.
type countingMetadata struct{ counter objectID }

func (*countingMetadata) isCanonical() bool { return false }

func (m *countingMetadata) newUID(*View, client.Object) types.UID {
	return types.UID(fmt.Sprint("uid-", m.newResourceVersion(nil)))
}

// newCreationTimestamp advances the clock, so that objects have the same order as in the search.
func (*countingMetadata) newCreationTimestamp(*Editor) metav1.Time {
	time.Sleep(time.Second)
	return metav1.Now()
}

func (*countingMetadata) newGeneration(old *storedObject, specHash uint64) int64 {
	switch {
	case old == nil:
		return 1
	case computeSpecHash(old.data, old.DeletionTimestamp != nil) == specHash:
		return old.Generation
	}
	return old.Generation + 1
}

func (*countingMetadata) normalize(data []byte, _ int64, _ time.Time) []byte { return data }

func (m *countingMetadata) newResourceVersion([]byte) objectID {
	m.counter++
	return m.counter + staleResourceVersion
}

func (*countingMetadata) internObject(_ objectID, data []byte) *storedObject {
	return parseObject(data)
}

// canonicalMetadata derives every field from the object's content, so that executions that reach
// the same objects in a different order reach the same state. It maps each ID to its object.
type canonicalMetadata map[objectID]*storedObject

const (
	// unobservedGeneration replaces every observedGeneration that is not the current generation.
	unobservedGeneration = 1
	// creationWindowSeconds is the period before the clock in which creation timestamps lie.
	creationWindowSeconds = 600
)

var (
	observedGenerationPattern = regexp.MustCompile(`"observedGeneration":\d+`)
	// The literal prefix, which is the century of StartTime, makes the search fast.
	timestampPattern = regexp.MustCompile(`"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)
)

func (canonicalMetadata) isCanonical() bool { return true }

// newUID returns the first UID for the object's name that no ownerReference still has, so that the
// dependents of a deleted object do not belong to its replacement.
func (canonicalMetadata) newUID(view *View, object client.Object) types.UID {
	kind := object.GetObjectKind().GroupVersionKind()
	for incarnation := 0; ; incarnation++ {
		uid := types.UID(fmt.Sprintf("%016x", computeHash(kind, object.GetNamespace(), object.GetName(), incarnation)))
		if len(view.selectObjects(selector{Owner: uid})) == 0 {
			return uid
		}
	}
}

// newCreationTimestamp preserves the order of the objects that one reconcile key creates.
func (canonicalMetadata) newCreationTimestamp(editor *Editor) metav1.Time {
	age := max(creationWindowSeconds-editor.createdCount, 0)
	return metav1.NewTime(editor.now.Add(-time.Duration(age) * time.Second))
}

func (canonicalMetadata) newGeneration(_ *storedObject, specHash uint64) int64 {
	return unobservedGeneration + 1 + int64(specHash>>34)
}

// normalize keeps only whether a generation was observed, and rounds the time that has passed
// within the reconcile down to clock.
func (canonicalMetadata) normalize(data []byte, generation int64, clock time.Time) []byte {
	const prefix = `"observedGeneration":`
	data = observedGenerationPattern.ReplaceAllFunc(data, func(field []byte) []byte {
		if value := string(field[len(prefix):]); value == "0" || value == strconv.FormatInt(generation, 10) {
			return field
		}
		return fmt.Append(nil, prefix, unobservedGeneration)
	})
	return timestampPattern.ReplaceAllFunc(data, func(quoted []byte) []byte {
		var timestamp time.Time
		if timestamp.UnmarshalJSON(quoted) == nil && timestamp.After(clock) && !timestamp.After(time.Now()) {
			return mustGet(clock.MarshalJSON())
		}
		return quoted
	})
}

func (canonicalMetadata) newResourceVersion(data []byte) objectID {
	return objectID(xxhash.Sum64(data)>>2) + staleResourceVersion + 1
}

func (m canonicalMetadata) internObject(id objectID, data []byte) *storedObject {
	if m[id] == nil {
		m[id] = parseObject(data)
	}
	return m[id]
}
