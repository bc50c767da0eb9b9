// Package simulator is a Kubernetes API server in memory, for tests that need thousands of runs. It has
// CRDs with no webhook, their objects, Secrets and admission policies. Pruning, defaulting, validation and
// field managers are Kubernetes' own. Its delays go by the clock, so use it under testing/synctest.
package simulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"strconv"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	// object is JSON.
	object = map[string]any
)

// Cluster is etcd and one API server.
type Cluster struct {
	// hasPolicies is false for a release before 1.30.
	hasPolicies bool

	mu       sync.Mutex
	revision int
	// etcd holds JSON, by resource and then by namespace/name.
	etcd map[string]map[string][]byte
	// log holds every write of a custom resource, for watches.
	log      []event
	watches  []*watcher
	policies []policy
}

// New returns an empty Cluster.
func New(hasPolicies bool) *Cluster {
	return &Cluster{hasPolicies: hasPolicies, etcd: map[string]map[string][]byte{}}
}

// Config returns that of a client.
func (c *Cluster) Config() *rest.Config { return server{cluster: c}.config() }

// Lagging returns that of a client of a second API server, which keeps the CRDs as they are now.
func (c *Cluster) Lagging() *rest.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return server{c, maps.Clone(c.etcd[crds])}.config()
}

// Stored returns what etcd holds of a resource, by namespace/name.
func (c *Cluster) Stored(group, plural string) (map[string][]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.etcd[plural+"."+group]), nil
}

// put stores an object, or with nil deletes it.
func (c *Cluster) put(resource, key string, value object) {
	if c.revision++; value == nil {
		delete(c.etcd[resource], key)
		return
	}
	if c.etcd[resource] == nil {
		c.etcd[resource] = map[string][]byte{}
	}
	metadata(value)["resourceVersion"] = strconv.Itoa(c.revision)
	c.etcd[resource][key] = encode(value)
}

// server is one API server.
type server struct {
	cluster *Cluster
	// frozen holds its CRDs, if it lags.
	frozen map[string][]byte
}

func (s server) config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
}

// call is one request.
type call struct {
	*http.Request
	*request.RequestInfo
	body []byte
}

func (r call) resource() string { return r.Resource + "." + r.APIGroup }
func (r call) key() string      { return path.Join(r.Namespace, r.Name) }
func (r call) isDryRun() bool   { return r.URL.Query().Has("dryRun") }
func (r call) manager() string  { return r.URL.Query().Get("fieldManager") }

func (r call) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.APIGroup, Resource: r.Resource}
}

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (s server) RoundTrip(r *http.Request) (*http.Response, error) {
	info, err := requests.NewRequestInfo(r)
	c := call{Request: r, RequestInfo: info}
	if err == nil && r.Body != nil {
		c.body, err = io.ReadAll(r.Body)
	}
	if err = cmp.Or(err, r.Context().Err()); err != nil {
		return nil, err
	}
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Request: r}
	reply, failure := s.answer(c)
	if stream, isWatch := reply.(io.ReadCloser); isWatch {
		response.Body = stream
		return response, nil
	}
	if failure != nil {
		status := failure.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		reply, response.StatusCode = status, int(status.Code)
	}
	response.Body = io.NopCloser(bytes.NewReader(encode(reply)))
	return response, nil
}

// answer returns a JSON value, or the stream of a watch.
func (s server) answer(r call) (any, *apierrors.StatusError) {
	stored := s.frozen
	if stored == nil {
		stored = s.cluster.etcd[crds]
	}
	isPolicy := r.resource() == policies || r.resource() == bindings
	switch c := stored[r.resource()]; {
	case c != nil:
		return s.cluster.answerCustom(r, kindOf(c))
	case r.resource() == crds, r.resource() == "secrets.", isPolicy && s.cluster.hasPolicies:
		return s.cluster.answerBuiltIn(r)
	case r.URL.Path == "/apis":
		return metav1.APIGroupList{}, nil
	case r.URL.Path == "/api":
		return metav1.APIVersions{}, nil
	}
	return nil, apierrors.NewGenericServerResponse(http.StatusNotFound, r.Method, schema.GroupResource{}, "", "", 0, true)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // it is JSON
	return data
}

// decode returns nil for no JSON object.
func decode(data []byte) (value object) {
	_ = utiljson.Unmarshal(data, &value)
	return value
}

func metadata(value object) object {
	if _, ok := value["metadata"].(object); !ok {
		value["metadata"] = object{}
	}
	return value["metadata"].(object)
}
