package reconcilers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// propagationFinalizers has the finalizer that the API server adds for a propagation policy.
var propagationFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
}

var garbageCollector = Rule{name: "is processed by the garbage collector", actor: Environment, apply: collectGarbage}

func collectGarbage(editor *Editor, object *storedObject) {
	switch {
	case object.DeletionTimestamp == nil:
		deleteIfUnowned(editor, object)
	case slices.Contains(object.Finalizers, metav1.FinalizerOrphanDependents):
		for _, stored := range editor.selectObjects(selector{Owner: object.UID}) {
			dependent := editor.server.decodeObject(stored)
			isOwner := func(reference metav1.OwnerReference) bool { return reference.UID == object.UID }
			dependent.SetOwnerReferences(slices.DeleteFunc(dependent.GetOwnerReferences(), isOwner))
			editor.Update(dependent)
		}
		removeFinalizer(editor, object, metav1.FinalizerOrphanDependents)
	case slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents) && !hasBlockingDependent(editor, object):
		removeFinalizer(editor, object, metav1.FinalizerDeleteDependents)
	}
}

// deleteIfUnowned deletes object if each of its owners is absent or waits for its dependents.
func deleteIfUnowned(editor *Editor, object *storedObject) {
	if len(object.OwnerReferences) == 0 {
		return
	}
	policy := metav1.DeletePropagationBackground
	for _, reference := range object.OwnerReferences {
		for _, owner := range editor.selectObjects(selector{Kind: reference.Kind, Name: reference.Name}) {
			if owner.UID != reference.UID {
				continue
			}
			if owner.DeletionTimestamp == nil || !slices.Contains(owner.Finalizers, metav1.FinalizerDeleteDependents) {
				return
			}
			if len(editor.selectObjects(selector{Owner: object.UID})) > 0 {
				policy = metav1.DeletePropagationForeground
			}
		}
	}
	editor.Delete(editor.server.decodeObject(object), client.PropagationPolicy(policy))
}

func hasBlockingDependent(editor *Editor, owner *storedObject) bool {
	isBlocking := func(reference metav1.OwnerReference) bool {
		return reference.UID == owner.UID && reference.BlockOwnerDeletion != nil && *reference.BlockOwnerDeletion
	}
	return slices.ContainsFunc(editor.selectObjects(selector{Owner: owner.UID}), func(dependent *storedObject) bool {
		return slices.ContainsFunc(dependent.OwnerReferences, isBlocking)
	})
}

func removeFinalizer(editor *Editor, stored *storedObject, finalizer string) {
	object := editor.server.decodeObject(stored)
	controllerutil.RemoveFinalizer(object, finalizer)
	editor.Update(object)
}
