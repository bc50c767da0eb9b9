package migrate

import (
	"hash/maphash"
	"sync"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// results are what the run has done to the objects of one CRD. They are safe for concurrent use.
type results struct {
	notes problem.List

	mu sync.Mutex
	summary
	states map[journal.Key]state
	// halfWritten names the objects that may be between two writes.
	halfWritten map[string]bool
	// altered is true once the run has done more to an object than store it again.
	altered bool
}

// state is all that a run remembers of an object between passes.
type state struct {
	// revision stands for the resourceVersion at which it was known to be right.
	revision uint64
	effect   plan.Effect
	done     bool
}

func newResults(halfWritten []string) *results {
	r := &results{summary: newSummary(), states: map[journal.Key]state{}, halfWritten: map[string]bool{}}
	for _, name := range halfWritten {
		r.halfWritten[name] = true
	}
	return r
}

var hashSeed = maphash.MakeSeed()

func revisionOf(object *jsontree.Node) uint64 {
	return maphash.String(hashSeed, object.Get("metadata", "resourceVersion").Text())
}

func (r *results) stateOf(object *jsontree.Node) state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[journal.KeyOf(object)]
}

// isSettled reports whether an object is known to be right as it is.
func (r *results) isSettled(object *jsontree.Node) bool {
	return r.stateOf(object).revision == revisionOf(object)
}

func (r *results) progressOf(object *jsontree.Node) plan.Progress {
	if r.stateOf(object).done {
		return plan.Done
	}
	return plan.Untried
}

// addChange records a change that has been made.
func (r *results) addChange(work *objectWork) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.altered = r.altered || work.Rewrites() || work.Owners != nil || len(work.emits) > 0
	if was := r.raise(work.Current, work.Effect); work.Effect == plan.Changed && was < plan.Changed {
		r.describe(work.Change)
	}
}

// addDone records that an object is in the target's shape. A reply with more in it than
// was meant needs another look.
func (r *results) addDone(stored, meant *jsontree.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := journal.KeyOf(stored)
	s := r.states[key]
	s.done = true
	if cr.Same(cr.Spec, stored, meant) && cr.Same(cr.Status, stored, meant) {
		s.revision = revisionOf(stored)
	}
	r.states[key] = s
}

func (r *results) addFailure(object *jsontree.Node, faults problem.Faults) {
	for _, f := range faults {
		r.notes.Fail(f, cr.Name(object))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.raise(object, plan.Failed)
}

// raise counts an object for an effect, unless it counts for a greater one. It returns the earlier.
func (r *results) raise(object *jsontree.Node, effect plan.Effect) plan.Effect {
	key := journal.KeyOf(object)
	s := r.states[key]
	was := s.effect
	if effect > was {
		r.count(was, effect)
		s.effect = effect
		r.states[key] = s
	}
	return was
}

func (r *results) addEmitted() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.Emitted++
}

func (r *results) setHalfWritten(object *jsontree.Node, is bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if is {
		r.halfWritten[cr.Name(object)] = true
	} else {
		delete(r.halfWritten, cr.Name(object))
	}
}
