package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// maxStepRuns bounds the work on one object, which a block that uses itself
// twice could otherwise make exponential.
const maxStepRuns = 5_000_000

// action is what a step does in one direction. Actions are shared between
// goroutines, so they never change, and they copy any value that they insert.
type action interface {
	// apply changes self, which is one match of the step's at. It does nothing
	// where its field is absent.
	apply(r *run, self *jsontree.Node) error
	// effects describes it, with paths relative to self.
	effects() []Effect
	// pass says where a value goes that lies below here, which is a match of the Effect's Path.
	pass(e Effect, here, below objpath.Path) Passage
}

type step struct {
	position         Position
	name             string
	at               objpath.Path
	when             *expression
	only             v1alpha1.Direction
	forgets          bool
	forward, inverse action
}

// pick returns what s does, or nil. Among steps that are being inverted, one that
// has when or only is the exception: it runs as written or not at all.
func (s *step) pick(backward, inverting bool) action {
	switch {
	case s.only != "" && (s.only == v1alpha1.Backward) != backward:
		return nil
	case s.only != "" || !inverting:
		return s.forward
	case s.when != nil:
		return nil
	}
	return s.inverse
}

// mode says how much of an object there is, and who is waiting for it.
type mode uint8

const (
	// whole objects: any step can fail.
	whole mode = iota
	// served objects come from the API server, and may be partial.
	served
	// applied configurations hold only what their author wrote, and have to stay so.
	applied
)

// run is the state of one Migration on one object.
type run struct {
	root     *jsontree.Node
	backward bool
	mode     mode
	stashing bool
	// keepsFinalizers is true in the webhook, whose changes to them the API server ignores.
	keepsFinalizers bool
	record          *record // nil where nobody asks what happened
	// path leads to the value being worked on. An error leaves it as it is.
	path     objpath.Path
	depth    int
	stepRuns int
	// aliased counts what aliases have added to the texts that were cast.
	aliased int
	cost    uint64
	scope   scope
	growth
}

func (r *run) step(s *step, a action, self *jsontree.Node) error {
	outer := len(r.path)
	err := r.each(self, s.at, func(match *jsontree.Node) error {
		if r.stepRuns++; r.stepRuns > maxStepRuns {
			return fmt.Errorf("more than %d steps ran on one object", maxStepRuns)
		}
		defer r.leave(s, match)
		if s.when != nil {
			if holds, err := s.when.holds(r, match); !holds {
				if errors.Is(err, errAbsent) {
					return nil
				}
				return err
			}
		}
		inner := len(r.path)
		err := r.apply(s, a, match)
		if err != nil && r.mode != whole && errors.Is(err, errAbsent) {
			r.path = r.path[:inner]
			return nil
		}
		return err
	})
	if err == nil {
		return nil
	}
	if _, placed := errors.AsType[*StepError](err); !placed {
		err = &StepError{Object: Describe(r.root), Position: s.position, Action: s.name, Path: slices.Clone(r.path), Err: err}
	}
	r.path = r.path[:outer]
	return err
}

// gone is the Tag of a value that each has to take out of its parent. It lets a
// step remove the very match that it runs at.
const gone = -1

// each calls visit for every value at path below n.
func (r *run) each(n *jsontree.Node, path objpath.Path, visit func(*jsontree.Node) error) error {
	if len(path) == 0 {
		return visit(n)
	}
	members := n.Members()
	first, end := 0, len(members)
	if path[0].Kind == objpath.Field {
		if first = n.IndexOf(path[0].Name); first < 0 {
			return nil
		}
		end = first + 1
	}
	sweep := false
	for i := first; i < end; i++ {
		r.path = append(r.path, n.Segment(i))
		if err := r.each(members[i].Value, path[1:], visit); err != nil {
			return err
		}
		r.path = r.path[:len(r.path)-1]
		sweep = sweep || members[i].Value.Tag == gone
	}
	if sweep {
		dropGone(n)
	}
	return nil
}

func dropGone(n *jsontree.Node) {
	n.SetMembers(slices.DeleteFunc(n.Members(), func(m jsontree.Member) bool { return m.Value.Tag == gone }))
}

// misfit is for a value that is valid where it comes from, and has no shape at the other side.
// A webhook leaves it to the stash: one failure would fail every list that holds the object.
func (r *run) misfit(value *jsontree.Node, err error) error {
	if r.mode != served || errors.Is(err, errTooLarge) {
		return err
	}
	value.Tag = gone
	return nil
}

// fail returns err as having happened at path below the current value.
func (r *run) fail(path objpath.Path, err error) error {
	r.path = append(r.path, path...)
	return err
}
