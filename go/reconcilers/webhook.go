package reconcilers

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Webhook is an admission step of the API server.
type Webhook struct {
	setup          func(manager.Manager) error
	isCreationOnly bool
	mutate         func(client.Object)
}

// NewWebhook runs the defaulting and validating webhooks that setup registers, usually with
// SetupWebhookWithManager, on each creation and update other than of the status subresource.
func NewWebhook(setup func(manager.Manager) error) Webhook { return Webhook{setup: setup} }

// NewCreationWebhook is [NewWebhook] for webhooks that are configured only for creations.
func NewCreationWebhook(setup func(manager.Manager) error) Webhook {
	return Webhook{setup: setup, isCreationOnly: true}
}

// NewMutator runs mutate on the result of each write of type T, after the webhooks. Use it for the
// defaults of a CRD schema, or to drop fields that no reconciler reads and that would multiply the
// states.
func NewMutator[T client.Object](mutate func(T)) Webhook {
	return Webhook{mutate: func(object client.Object) {
		if typed, ok := object.(T); ok {
			mutate(typed)
		}
	}}
}

// webhookServer captures the registered handlers by path.
type webhookServer struct {
	webhook.Server
	handlers       map[string]webhookHandler
	isCreationOnly bool
}

type webhookHandler struct {
	admission.Handler
	isCreationOnly bool
}

// Register ignores conversion webhooks.
func (server webhookServer) Register(path string, handler http.Handler) {
	if admissionHandler, ok := handler.(admission.Handler); ok {
		server.handlers[path] = webhookHandler{admissionHandler, server.isCreationOnly}
	}
}

func (server webhookServer) WebhookMux() *http.ServeMux { return nil }

// registerWebhooks sets webhookHandlers and mutators.
func (s *apiServer) registerWebhooks() {
	for _, step := range slices.Concat(s.suite.Webhooks, s.scenario.Webhooks) {
		if step.setup != nil {
			fake := &fakeManager{server: s, cache: newInformerCache(s), webhooks: webhookServer{handlers: s.webhookHandlers, isCreationOnly: step.isCreationOnly}}
			must(step.setup(addEventRecorder(fake, manager.Manager.GetEventRecorder)))
		} else {
			s.mutators = append(s.mutators, step.mutate)
		}
	}
	var paths []string
	for _, kind := range s.kinds {
		paths = append(paths, listWebhookPaths(writeRequest{kind: kind})...)
	}
	for path := range s.webhookHandlers {
		if !slices.Contains(paths, path) {
			failSuite("webhook path %s is not the default path of a kind in the scheme", path)
		}
	}
}

// listWebhookPaths returns the paths of controller-runtime's webhooks for request, in call order.
func listWebhookPaths(request writeRequest) []string {
	kind := request.kind
	suffix := strings.ReplaceAll(kind.Group, ".", "-") + "-" + kind.Version + "-" + strings.ToLower(kind.Kind)
	return []string{"/mutate-" + suffix, "/validate-" + suffix}
}

// callWebhooks returns data after defaulting, or the error with which a webhook rejects it.
func (s *apiServer) callWebhooks(editor *Editor, request writeRequest, old *storedObject, data []byte) ([]byte, error) {
	review := admission.Request{Operation: admissionv1.Create, Namespace: request.namespace, Name: request.name, DryRun: &request.dryRun}
	if old != nil {
		review.Operation, review.OldObject.Raw = admissionv1.Update, old.data
	}
	ctx := context.WithValue(newQuietContext(), editorKey{}, editor)
	for _, path := range listWebhookPaths(request) {
		handler, ok := s.webhookHandlers[path]
		if !ok || handler.isCreationOnly && old != nil || request.subresource == statusSubresource {
			continue
		}
		review.Object.Raw = data
		response := handler.Handle(ctx, review)
		if !response.Allowed {
			return nil, &apierrors.StatusError{ErrStatus: *response.Result}
		}
		if len(response.Patches) > 0 {
			patch := mustGet(jsonpatch.DecodePatch(mustGet(json.Marshal(response.Patches))))
			data = mustGet(patch.Apply(data))
		}
	}
	return data, nil
}
