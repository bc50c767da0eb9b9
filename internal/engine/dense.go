package engine

import "github.com/crdshift/crdshift/internal/object/jsontree"

// An opened value takes about ninety bytes, however short its text, and a conversion holds several copies of its
// object. So steps close again what they have opened of an object with very many, unless a record needs their tags.

// dense is the number of opened values, or of matches, from which that is worth its time.
const dense = 30_000

func isTagged(object *jsontree.Node) bool { return object.Tag != 0 }

// leave is for a match that a step is done with.
func (r *run) leave(s *step, match *jsontree.Node) {
	if r.stepRuns > dense && !isTagged(r.root) && s.at.HasEvery() {
		match.Close()
	}
}

// closeIfDense is for an object that a Migration is done with.
func closeIfDense(object *jsontree.Node) {
	if isTagged(object) || object.Opened() <= dense {
		return
	}
	for _, m := range object.Members() {
		m.Value.Close()
	}
}
