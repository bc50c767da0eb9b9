package migrations_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// laggard is the campaign's second API server. It lags for one seed at a time.
type laggard struct {
	twin  func() (*testcluster.Twin, error)
	inUse sync.Mutex
}

// lag is the time in which the second API server keeps the CRD from before a run.
type lag struct {
	rest    rest.Interface
	catchUp func()
	// hasWritten is true once the run has written an object.
	hasWritten atomic.Bool
	once       sync.Once
}

// startLag returns nil if the cluster has no second API server, or another seed is using it.
func (c *campaign) startLag() *lag {
	if c.laggard == nil || c.versions[oldShape] != c.versions[newShape] || !c.laggard.inUse.TryLock() {
		return nil
	}
	twin, err := c.laggard.twin()
	c.must(err)
	client, revision := kubernetes.NewForConfigOrDie(twin.Config).RESTClient(), c.liveCRD().ResourceVersion
	testcluster.Eventually(c, func() error { // until its cache has the CRD that stands
		return client.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", c.name()).Param("resourceVersion", revision).Do(c.Context()).Error()
	})
	time.Sleep(time.Second) // and it serves by that CRD
	catchUp := twin.Lag()
	return &lag{rest: client, catchUp: sync.OnceFunc(func() {
		catchUp()
		c.laggard.inUse.Unlock()
	})}
}

// writeThrough has an operator write some heartbeats through the lagging server, which prunes what the run has moved.
// The server then catches up: one that lags past the end of a run is beyond what a run can see.
func (c *campaign) writeThrough(l *lag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer l.catchUp()
	direct := c.rest
	c.rest = l.rest
	defer func() { c.rest = direct }()
	for _, name := range slices.Sorted(maps.Keys(c.model)) {
		// What it prunes of a client's own write, no run has had a part in.
		if c.edited[name] || c.chance(0.5) {
			continue
		}
		beat := c.fresh(false)
		if c.send("lax", http.MethodPatch, types.MergePatchType, c.path("v1", name)+"/status", map[string]any{"status": map[string]any{"beat": beat}}) {
			c.model[name].set(scalarNamed("beat"), beat)
			c.counts.add("writes through a lagging server")
			c.intruded = true
		}
	}
}

// lagBefore lets the operator write through the lagging server, once: ahead of the run's first write to an
// object that is due, and at the latest ahead of the target.
func (c *campaign) lagBefore(r call, l *lag, isDue bool) {
	writesObject := strings.Contains(r.URL.Path, "/widgets/")
	installsTarget := l.hasWritten.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, c.name())
	if writesObject && isDue || installsTarget {
		l.once.Do(func() { c.writeThrough(l) })
	}
	if writesObject {
		l.hasWritten.Store(true)
	}
}
