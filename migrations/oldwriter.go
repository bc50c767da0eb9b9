package migrations

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// oldWrites collects objects that were seen in the old shape. It is safe for concurrent use.
type oldWrites struct {
	mu   sync.Mutex
	seen bool
	// faults names their writers, by object. It leaves out those seen for the first
	// time, which in the first pass is every object.
	faults map[string]*fault
}

// maxOldWrites bounds the objects that are named.
const maxOldWrites = 1000

func (o *oldWrites) add(j *job, object *jsontree.Node, c *change, seenBefore bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen = true; o.faults == nil {
		o.faults = map[string]*fault{}
	}
	if (seenBefore || !untouchedSince(object, j.since)) && len(o.faults) < maxOldWrites {
		o.faults[nameOf(object)] = j.oldWriterFault(object, c, nil)
	}
}

func (o *oldWrites) any() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen
}

// reshapes reports whether a change does more than drop fields. The target CRD does
// that much by itself, so a writer of only such fields need not hold up the run.
func (j *job) reshapes(c *change) bool {
	return c.changed() && (len(c.emitted()) > 0 || slices.ContainsFunc(jsontree.Diff(c.before, c.after), j.isReshaping))
}

func (j *job) isReshaping(d jsontree.Change) bool {
	isLastApplied := len(d.Path) == 3 && d.Path[2].Name == lastApplied
	return d.New != nil && !isLastApplied || slices.ContainsFunc(j.steps.sources, d.Path.Overlaps)
}

// oldWriterFault names who wrote an object in the old shape. c is nil where the
// steps failed on it, for the reason in cause.
func (j *job) oldWriterFault(object *jsontree.Node, c *change, cause *fault) *fault {
	var paths []objpath.Path
	object.Walk(func(path objpath.Path, _ *jsontree.Node) bool {
		isSource := slices.ContainsFunc(j.steps.sources, path.Under)
		if isSource {
			paths = append(paths, path.Join())
		}
		return !isSource && slices.ContainsFunc(j.steps.sources, path.Overlaps)
	})
	if c != nil {
		paths = nil
		for _, d := range jsontree.Diff(c.before, c.after) {
			if d.Old != nil && j.isReshaping(d) {
				paths = append(paths, d.Path)
			}
		}
	}
	entries, _ := ownership.Of(object) // without them, the writer has no name
	var managers []string
	for _, path := range paths {
		managers = append(managers, entries.ManagersOf(object, path)...)
	}
	slices.Sort(managers)
	who := cmp.Or(strings.Join(slices.Compact(managers), " and "), lastWriter(object), "someone")
	f := &fault{code: "OldWriter", cause: who + " keeps writing the old shape", cure: "stop it for the time of the upgrade, with --stop if it is an operator, and run again"}
	if cause != nil {
		f.cause += ": " + cause.cause
	}
	return f
}

func lastWriter(object *jsontree.Node) (manager string) {
	latest := ""
	for _, m := range object.Get("metadata", "managedFields").Members() {
		if name, at := m.Value.Get("manager").Text(), m.Value.Get("time").Text(); name != marks.FieldManager && at >= latest {
			manager, latest = name, at
		}
	}
	return manager
}
