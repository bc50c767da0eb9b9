package webhook

import (
	"path"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/webhook/oldwrite"
)

// Clients choose the names of managers and objects. Past the first limit a new series leaves out
// the object, and past the second the manager too.
const (
	maxObjectSeries  = 1000
	maxManagerSeries = 1200
)

var (
	oldWrites = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "crdshift_old_writes_total", Help: "Writes that were converted from an old shape, dry runs aside.",
	}, []string{"group", "kind", "manager", "object"})
	oldWriters = series{known: map[[4]string]prometheus.Counter{}}
)

type series struct {
	mu    sync.Mutex
	known map[[4]string]prometheus.Counter
}

func (s *series) count(group, kind, manager, object string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	labels := [4]string{group, kind, manager, object}
	if s.known[labels] == nil && len(s.known) >= maxObjectSeries {
		labels[3] = ""
	}
	if s.known[labels] == nil && len(s.known) >= maxManagerSeries {
		labels[2] = ""
	}
	if s.known[labels] == nil {
		for i, text := range labels {
			labels[i] = strings.Clone(strings.ToValidUTF8(text, "")) // it points into the request
		}
		s.known[labels] = oldWrites.WithLabelValues(labels[:]...)
	}
	s.known[labels].Inc()
}

// recordWrite logs no cause, which may quote the object. Only the reply has that.
func (h *Handler) recordWrite(write oldwrite.Request, reply *oldwrite.Reply, denial error) {
	switch {
	case write.DryRun:
	case denial != nil:
		failures.WithLabelValues(reasonDenied).Inc()
		h.log.Info("Denied a write", "object", engine.Describe(write.Object), "manager", strings.Clone(write.Manager))
	case reply != nil:
		gvk, metadata := typeOf(write.Object), write.Object.Get("metadata")
		oldWriters.count(gvk.Group, gvk.Kind, reply.Manager, path.Join(metadata.Get("namespace").Text(), metadata.Get("name").Text()))
	}
}
