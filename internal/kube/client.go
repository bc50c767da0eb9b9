// Package kube talks to the API server in raw JSON, with the retries and the pacing
// that a long run of writes needs. client-go supplies the connection and credentials.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Media types for Request.
const (
	MergePatch   = "application/merge-patch+json"
	ApplyPatch   = "application/apply-patch+yaml"
	MetadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	MetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// requestTimeout is above the API server's own, so that its answer comes first.
const requestTimeout = 90 * time.Second

// Client is safe for concurrent use.
type Client struct {
	// Config is for the typed clients of other packages.
	Config *rest.Config

	http     *http.Client
	base     *url.URL
	limiter  flowcontrol.RateLimiter
	throttle *throttle
	guard    func(context.Context) error
	// others returns clients with a connection each.
	others func() []*Client
}

// New returns a client that has at most concurrency paced requests in flight, and
// sends at most qps of them a second, if that is above zero.
func New(config *rest.Config, concurrency int, qps float64) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	config.DisableCompression = true // it costs the API server more than it saves
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Config: config, http: httpClient, base: base, throttle: newThrottle(concurrency)}
	c.others = sync.OnceValue(c.connect)
	if qps > 0 {
		c.limiter = flowcontrol.NewTokenBucketRateLimiter(float32(qps), 1)
	}
	return c, nil
}

// Guarded returns a client that asks guard before each write, and gives that up if
// guard fails. The two share their connections and their pace.
func (c *Client) Guarded(guard func(context.Context) error) *Client {
	guarded := *c
	guarded.guard = guard
	return &guarded
}

// Address returns that of the API server, without any password in it.
func (c *Client) Address() string { return strings.TrimSuffix(c.base.Redacted(), "/") }

// Request is one call to the API server.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         []byte
	// ContentType and Accept are JSON unless set.
	ContentType, Accept string
	// Manager is the field manager of a write, if not the migrator.
	Manager string
	DryRun  bool
	// Paced requests, which are those made for each object, wait their turn.
	Paced bool
	// Served says that the resource exists, so that a 404 which names nothing comes
	// from an API server that is still starting.
	Served bool

	// maxReply, if above zero, makes a longReply of one with more bytes.
	maxReply int64
}

// longReply is the error for a reply that was given up.
type longReply struct{ start []byte }

func (longReply) Error() string { return "the reply is too long" }

// Do sends a request until it succeeds, fails for good, or has been tried enough.
// A write may have landed although Do fails, so each needs a precondition.
func (c *Client) Do(ctx context.Context, r Request) (reply []byte, err error) {
	err = retry(ctx, r.Served, func() error {
		reply, err = c.once(ctx, r)
		return err
	})
	return reply, err
}

// Call is Do with a body to encode and a reply to decode, either of which may be nil.
func (c *Client) Call(ctx context.Context, r Request, body, reply any) (err error) {
	if body != nil {
		if r.Body, err = json.Marshal(body); err != nil {
			return err
		}
	}
	data, err := c.Do(ctx, r)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

// Get decodes what is at a path.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Call(ctx, Request{Method: http.MethodGet, Path: path}, nil, reply)
}

func (c *Client) once(ctx context.Context, r Request) (_ []byte, err error) {
	if r.Paced {
		if c.limiter != nil {
			if err := c.limiter.Wait(ctx); err != nil {
				<-ctx.Done() // it fails early where the wait would pass the deadline
				return nil, context.Cause(ctx)
			}
		}
		done := c.throttle.enter()
		defer func() { done(overloaded(err)) }()
	}
	if c.guard != nil && r.Method != http.MethodGet && !r.DryRun {
		if err := c.guard(ctx); err != nil {
			return nil, withheld{err}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	limit := cmp.Or(r.maxReply, math.MaxInt64)
	var reply bytes.Buffer
	reply.Grow(int(max(0, min(limit, response.ContentLength))) + bytes.MinRead)
	n, err := reply.ReadFrom(io.LimitReader(response.Body, limit))
	if n == limit {
		return nil, longReply{reply.Bytes()}
	}
	return reply.Bytes(), err
}

func (c *Client) open(ctx context.Context, r Request) (*http.Response, error) {
	address, query := c.base.JoinPath(r.Path), url.Values{}
	for key, values := range r.Query {
		query[key] = values
	}
	if r.Method != http.MethodGet && r.Method != http.MethodDelete {
		query.Set("fieldManager", cmp.Or(r.Manager, marks.FieldManager))
	}
	if r.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, r.Method, address.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", cmp.Or(r.ContentType, "application/json"))
	request.Header.Set("Accept", cmp.Or(r.Accept, "application/json"))
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	return nil, statusError(r.Method, response)
}

func statusError(method string, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		text := string(bytes.TrimSpace(body[:min(len(body), 300)]))
		return apierrors.NewGenericServerResponse(response.StatusCode, method, schema.GroupResource{}, "", text, int(seconds), true)
	}
	if status.Code = int32(response.StatusCode); status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	status.Details.RetryAfterSeconds = max(status.Details.RetryAfterSeconds, int32(seconds))
	return &apierrors.StatusError{ErrStatus: status}
}

// Path returns the path of a resource, or with a name, of an object.
func Path(resource schema.GroupVersionResource, namespace, name string) string {
	path := "/apis/" + resource.Group + "/" + resource.Version
	if resource.Group == "" {
		path = "/api/" + resource.Version
	}
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	if resource.Resource != "" {
		path += "/" + resource.Resource
	}
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}

// CRDPath returns the path of a CRD.
func CRDPath(name string) string {
	return Path(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), "", name)
}
