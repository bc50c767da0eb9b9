package migrate

import (
	"strconv"
	"sync"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// results are what the run has done to the objects of one CRD. They are safe for concurrent use.
type results struct {
	notes problem.List

	mu sync.Mutex
	summary
	states map[journal.Key]state
	// halfWritten names the objects that may be between two writes.
	halfWritten map[string]bool
	// failed holds what a resumed run has to know of the objects that have failed.
	failed []journal.Note
	// altered is true once the run has done more to an object than store it again.
	altered bool
}

// state is all that a run remembers of an object between passes.
type state struct {
	// revision is the last resourceVersion at which it was known to be right.
	revision uint64
	effect   plan.Effect
	// isOwn is true once the run has written it, or found it right.
	isOwn bool
}

func newResults(halfWritten []string) *results {
	r := &results{summary: newSummary(), states: map[journal.Key]state{}, halfWritten: map[string]bool{}}
	for _, name := range halfWritten {
		r.halfWritten[name] = true
	}
	return r
}

// revisionOf returns an object's resourceVersion, which for a custom resource is a number that only grows.
func revisionOf(object *jsontree.Node) uint64 {
	revision, _ := strconv.ParseUint(object.Get("metadata", "resourceVersion").Text(), 10, 64)
	return revision
}

func (r *results) stateOf(object *jsontree.Node) state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[journal.KeyOf(object)]
}

// isSettled reports whether an object is known to be right as it is, or at a later revision.
func (r *results) isSettled(object *jsontree.Node) bool {
	revision := revisionOf(object)
	return revision > 0 && revision <= r.stateOf(object).revision
}

// addChange records a change that has been made.
func (r *results) addChange(work *objectWork) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.altered = r.altered || work.Rewrites() || work.Owners != nil || len(work.emits) > 0
	key := journal.KeyOf(work.Current)
	s := r.states[key]
	s.isOwn = true
	r.states[key] = s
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

// addUnwritten records which parts of an object that has failed are certain not to have been written.
func (r *results) addUnwritten(object *jsontree.Node, parts journal.Parts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if parts.Main || parts.Status {
		r.failed = append(r.failed, journal.Note{Object: cr.Identity(object).Clone(), Unwritten: parts})
	}
}
