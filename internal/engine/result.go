package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Result is what Migrate made of an object.
type Result struct {
	// Object is the new JSON. Keys keep their order, and new ones come last.
	Object []byte
	// Changed is true if its value differs from the input's.
	Changed bool
	// Emitted holds the JSON of the objects from emit steps.
	Emitted [][]byte
	// Unstashed holds what Reshape has taken out of the input's stash, for want of a version that shows it.
	Unstashed []Stashed

	input, output *jsontree.Node
	record        *record
}

// Move says that the value at From in the input is at To in the output, changed
// or not. What is below it came along, unless another Move says otherwise.
type Move struct {
	From, To objpath.Path
	// Copied is true if the value is at From in the output as well.
	Copied bool
}

// Moves returns the values that changed places, in the order of the output. An
// element whose index changed is one.
func (r *Result) Moves() []Move {
	var moves []Move
	r.output.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		for i, m := range n.Members() {
			if !r.record.inInput(m.Value.Tag) {
				continue
			}
			if o := r.record.origins[m.Value.Tag]; o.parent == n.Tag && o.segment == n.Segment(i) {
				continue
			}
			if from, to := r.record.path(m.Value.Tag), path.Join(n.Segment(i)); !slices.Equal(from, to) {
				still := r.output.Find(from)
				moves = append(moves, Move{from, to, still != nil && still.Tag == m.Value.Tag && !to.Under(from)})
			}
		}
		return true
	})
	return moves
}

// Origin returns where in the input the value at a path of the output came from:
// its own place, or those of the values that CEL computed it from, with derived
// true. It returns none for a value that a step made up.
func (r *Result) Origin(path objpath.Path) (from []objpath.Path, derived bool) {
	for end := len(path); end > 0; end-- {
		n := r.output.Find(path[:end])
		if n == nil || n.Tag <= 0 {
			continue
		}
		o := r.record.origins[n.Tag]
		if o.derived {
			for _, tag := range o.sources {
				from = append(from, r.record.path(tag))
			}
			return from, true
		}
		// Text that became an object is the origin of all that the object holds.
		if own := r.record.path(n.Tag); end == len(path) || !r.input.Find(own).IsContainer() {
			return []objpath.Path{own}, false
		}
		break
	}
	return nil, false
}

// Drop is a value of the input that the output does not have.
type Drop struct {
	Path objpath.Path
	// Value is its JSON.
	Value []byte
}

// Dropped returns the largest parts of the input of which nothing is left.
func (r *Result) Dropped() []Drop {
	const (
		absent = iota
		partly // it, or something below it, is in the output
		wholly // and what is below it needs no look
	)
	state := make([]uint8, len(r.record.origins))
	mark := func(tag int32, how uint8) {
		for ; r.record.inInput(tag) && state[tag] < how; tag, how = r.record.origins[tag].parent, partly {
			state[tag] = how
		}
	}
	for tag := range r.record.absorbed {
		mark(tag, wholly)
	}
	r.output.Walk(func(_ objpath.Path, n *jsontree.Node) bool {
		mark(n.Tag, partly)
		return true
	})
	var drops []Drop
	r.input.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		if state[n.Tag] == absent && !isStash(path, n) {
			drops = append(drops, Drop{path.Join(), n.Bytes()})
		}
		return state[n.Tag] == partly
	})
	return drops
}

// isStash reports whether n is the stash annotation, or annotations with no other.
func isStash(path objpath.Path, n *jsontree.Node) bool {
	return slices.Equal(path, stashPath) || slices.Equal(path, stashPath[:2]) && n.Len() == 1 && n.Get(StashAnnotation) != nil
}
