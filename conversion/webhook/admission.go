package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
	"github.com/crdshift/crdshift/internal/webhook/oldwrite"
)

// AdmissionPath is where SetupAdmissionWithManager and `crdshift serve` mount Admission. It
// needs the paths below that too.
const AdmissionPath = marks.AdmitPath

// Admission returns the mutating webhook that converts writes in a version's old shapes, for a
// CRD that `crdshift expand` or migrations.Options.AcceptOldWrites has expanded. It shares h's limits.
func (h *Handler) Admission() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.handle(w, r, h.admit) })
}

// SetupAdmissionWithManager mounts Admission on the webhook server of a controller-runtime manager.
func (h *Handler) SetupAdmissionWithManager(manager interface{ GetWebhookServer() ctrlwebhook.Server }) {
	manager.GetWebhookServer().Register(AdmissionPath, h.Admission())
	manager.GetWebhookServer().Register(AdmissionPath+"/", h.Admission())
}

func (h *Handler) admit(w http.ResponseWriter, r *http.Request, body *body, deadline time.Time) error {
	if len(body.data) > maxAdmissionBody {
		return fmt.Errorf("an AdmissionReview holds two objects, and cannot be larger than %d bytes", maxAdmissionBody)
	}
	review, err := jsontree.Parse(body.data)
	if err != nil {
		return fmt.Errorf("not an AdmissionReview: %w", err)
	}
	size := review.Size()
	if size.Values > maxAdmissionValues {
		return fmt.Errorf("an AdmissionReview holds two objects, and cannot have more than %d values", maxAdmissionValues)
	}
	request := review.Get("request")
	if review.Get("kind").Text() != "AdmissionReview" || review.Get("apiVersion").Text() != "admission.k8s.io/v1" || !request.Is(jsontree.Object) {
		return errors.New("not an AdmissionReview: it needs that kind, the apiVersion admission.k8s.io/v1, and a request")
	}
	write := readWrite(request)
	reply, denial := h.convertWriteInTurn(r.URL.Path, write, size, deadline)
	if reply != nil && denial == nil {
		denial = body.reserveReply(reply.Object.Size().Bytes)
	}
	h.recordWrite(write, reply, denial)
	return replyToWrite(w, request.Get("uid").Text(), write.Object, reply, denial)
}

const (
	// maxAdmissionBody leaves room for two objects of the largest size, with every character escaped.
	maxAdmissionBody   = 8 * smallBody
	maxAdmissionValues = 2_000_000
)

func readWrite(request *jsontree.Node) oldwrite.Request {
	write := oldwrite.Request{
		Object: request.Get("object"), Manager: request.Get("options", "fieldManager").Text(),
		Subresource: request.Get("subResource").Text(), DryRun: request.Get("dryRun").Text() == "true",
	}
	if stored := request.Get("oldObject"); stored.Get("metadata").Is(jsontree.Object) {
		write.Stored = stored
	}
	return write
}

func (h *Handler) convertWriteInTurn(path string, write oldwrite.Request, size jsontree.Size, deadline time.Time) (*oldwrite.Reply, error) {
	turn, err := h.turns.take(size, deadline)
	if err != nil {
		return nil, err
	}
	defer turn.end()
	return h.convertWrite(path, write)
}

// convertWrite returns neither a reply nor an error for a write that is to pass as it is.
func (h *Handler) convertWrite(path string, write oldwrite.Request) (*oldwrite.Reply, error) {
	if !write.Object.Get("metadata").Is(jsontree.Object) || write.Subresource != "" && write.Subresource != "status" {
		return nil, nil // a delete, or a scale
	}
	route, isRouted := expansion.ParseRoute(path)
	a, err := h.admitterFor(admitterKey{typeOf(write.Object), route.First, route.Last})
	if err != nil {
		return nil, err
	}
	if !isRouted {
		route = a.route
	}
	if write.DryRun && write.Object.Get("metadata", "annotations", expansion.ProbeAnnotation) != nil {
		return nil, errors.New(expansion.ProbeReply + route.Path() + " " + h.set.Kind(typeOf(write.Object).GroupKind()).Params())
	}
	write.Defaults, write.Forcing = route.Defaults, h.forcing
	return a.Convert(write)
}

func typeOf(object *jsontree.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.Get("apiVersion").Text(), object.Get("kind").Text())
}

// admitterKey has no digests for the path /admit alone.
type admitterKey struct {
	schema.GroupVersionKind
	first, last string
}

type admitter struct {
	*oldwrite.Converter
	// route is what the webhook's own CRDs tell.
	route expansion.Route
}

func (h *Handler) admitterFor(key admitterKey) (*admitter, error) {
	if known, ok := h.admitters.Load(key); ok {
		return known.(*admitter), nil
	}
	kind := h.set.Kind(key.GroupKind())
	span, ok := expansion.SpanAfter(kind, kind.Settled().Included())
	if ok && key.first != "" {
		span.First, span.Last = expansion.Find(kind, key.first), expansion.Find(kind, key.last)
	}
	if !ok || span.First == nil || span.Last == nil {
		return nil, fmt.Errorf("this webhook lacks a Migration of %s that the CRD was expanded with: roll out the webhook of that release, or write the new shape", key.GroupKind())
	}
	shapes := span.Shapes(key.Version)
	if len(shapes.Hops) == 0 {
		return nil, fmt.Errorf("no Migration is within %s", key.GroupVersion())
	}
	all, _ := h.schemas.(*crd.Schemas)
	own := all.Get(key.GroupVersionKind)
	var translator *managedfields.Translator
	if own != nil {
		translator, _ = managedfields.NewTranslator(own) // without one, managedFields tell of the lists
	}
	a := &admitter{oldwrite.New(shapes, translator), expansion.NewRoute(span, shapes, own)}
	// The request's own strings point into its body.
	key = admitterKey{kind.GroupKind.WithVersion(shapes.Hops[0].From), key.first, key.last}
	h.admitters.Store(key, a)
	return a, nil
}
