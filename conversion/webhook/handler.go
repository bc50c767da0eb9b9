package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Path is where SetupWithManager and `crdshift serve` mount the handler. A CRD that calls
// Path/includes/NAME is served the shapes as they were after the Migration of that name.
const Path = "/convert"

// Options configure a Handler. The zero value is ready for use.
type Options struct {
	// CRDs are the schemas of the converted kinds. With them the stash matches
	// list elements by their list-map keys, and restores only valid values. The
	// default is those of conversion.WithCRDs. Admission goes by them for the owners of list elements.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// MaxBodyBytes is the largest review that is accepted. The default is 2 GiB,
	// which is etcd's default quota for a whole cluster.
	MaxBodyBytes int64
	// MaxInFlightBytes bounds the sum of the large reviews in memory; further
	// ones wait, and one that is larger still runs alone. Reviews of up to 4 MiB
	// have 64 MiB of their own, so that no write waits for a list. The default is 256 MiB.
	MaxInFlightBytes int64
	// Timeout bounds a review from its first byte to its last. The default is a
	// minute. A shorter timeout parameter in the request, as the API server sends, wins.
	Timeout time.Duration
	// ForceConflictsFor names the field managers whose old-shaped applies take a field from another
	// manager. A webhook cannot see that an apply is forced. Those of Argo CD and Flux always are.
	ForceConflictsFor []string
	// Logger is controller-runtime's by default.
	Logger logr.Logger
}

// Handler is a conversion webhook, and has an admission webhook. It is safe for concurrent use.
type Handler struct {
	set     *engine.Set
	schemas engine.Schemas
	bodies  *bodies
	turns   turns
	timeout time.Duration
	log     logr.Logger
	forcing []string
	// admitters holds an *admitter for each admitterKey that has been asked for.
	admitters sync.Map
}

// NewHandler returns the webhooks for a Converter's Migrations. It fails if one
// across versions has a step that a webhook cannot run.
func NewHandler(converter *conversion.Converter, o Options) (*Handler, error) {
	if converter == nil {
		return nil, errors.New("the Converter is nil: get one from conversion.Load")
	}
	if o.MaxBodyBytes < 0 || o.MaxInFlightBytes < 0 || o.Timeout < 0 {
		return nil, errors.New("a limit or the timeout is negative")
	}
	h := &Handler{
		set:     (*engine.Set)(converter),
		schemas: (*engine.Set)(converter).Schemas(),
		bodies:  newBodies(cmp.Or(o.MaxBodyBytes, 2<<30), cmp.Or(o.MaxInFlightBytes, 256<<20)),
		turns:   newTurns(),
		timeout: cmp.Or(o.Timeout, time.Minute),
		log:     o.Logger,
		forcing: append([]string{"argocd-controller", "kustomize-controller", "helm-controller"}, o.ForceConflictsFor...),
	}
	if h.log.IsZero() {
		h.log = ctrllog.Log.WithName("crdshift")
	}
	if err := h.set.Servable(); err != nil {
		return nil, err
	}
	if len(o.CRDs) > 0 {
		schemas, err := crd.NewSchemas(o.CRDs)
		if err != nil {
			return nil, err
		}
		h.schemas = schemas
	}
	return h, nil
}

// SetupWithManager mounts h at Path on the webhook server of a
// controller-runtime manager. Call it before setting up the admission webhooks
// of a convertible type, which would otherwise take that path for their own conversion.
func (h *Handler) SetupWithManager(manager interface{ GetWebhookServer() ctrlwebhook.Server }) {
	manager.GetWebhookServer().Register(Path, h)
	manager.GetWebhookServer().Register(Path+marks.IncludesPath, h)
}

// refusal is a request that gets an HTTP error, as there is no review to answer.
type refusal struct {
	status int
	reason string // a label of the failures metric
	error
}

// ServeHTTP answers one ConversionReview.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.handle(w, r, h.convert) }

// answer replies to a review whose body has arrived. Its error says why that is no such review.
type answer func(w http.ResponseWriter, r *http.Request, body *body, deadline time.Time) error

func (h *Handler) handle(w http.ResponseWriter, r *http.Request, reply answer) {
	start := time.Now()
	refused := h.serve(w, r, start.Add(h.timeoutFor(r)), reply)
	reviewSeconds.Observe(time.Since(start).Seconds())
	if refused != nil {
		failures.WithLabelValues(refused.reason).Inc()
		h.log.Error(refused.error, "Refused a request", "status", refused.status, "client", r.RemoteAddr)
		http.Error(w, refused.Error(), refused.status)
	}
}

// timeoutFor keeps a review from holding memory after its caller has given up.
// The caller can only shorten the limit.
func (h *Handler) timeoutFor(r *http.Request) time.Duration {
	asked, err := time.ParseDuration(r.URL.Query().Get("timeout"))
	if err != nil || asked <= 0 {
		return h.timeout
	}
	return min(asked, h.timeout)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, deadline time.Time, reply answer) (refused *refusal) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, reasonMalformed, errors.New("a review has to be sent by POST")}
	}
	// These fail only where w is not a connection, and then nothing can stall.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(deadline)
	_ = control.SetWriteDeadline(deadline.Add(replyGrace))

	body := h.bodies.get()
	defer body.release()
	if refused := body.read(r, deadline); refused != nil {
		return refused
	}
	defer func() {
		if cause := recover(); cause != nil {
			// The value may quote an object.
			refused = &refusal{http.StatusInternalServerError, reasonPanic, fmt.Errorf("the conversion panicked with a %T", cause)}
			h.log.Error(refused.error, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	if err := reply(w, r, body, deadline); err != nil {
		return &refusal{http.StatusBadRequest, reasonMalformed, err}
	}
	return nil
}

func (h *Handler) convert(w http.ResponseWriter, r *http.Request, body *body, deadline time.Time) error {
	_, includes, _ := strings.Cut(r.URL.Path, marks.IncludesPath)
	review := review{Handler: h, body: body, deadline: deadline, includes: includes}
	if err := review.read(); err != nil {
		return fmt.Errorf("not a ConversionReview: %w", err)
	}
	review.record()
	review.reply(w)
	return nil
}
