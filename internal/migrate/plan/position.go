package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// part is one of the two parts of an object that take a write each. The main part is written first.
type part int

const (
	mainPart part = iota
	statusPart
)

var parts = [...]part{mainPart, statusPart}

func partOf(path objpath.Path) part {
	if inStatus(path) {
		return statusPart
	}
	return mainPart
}

func (p part) of(object *jsontree.Node) *jsontree.Node {
	if p == statusPart {
		return cr.Status(object)
	}
	return cr.Main(object)
}

func (p part) in(set journal.Parts) bool {
	return p == mainPart && set.Main || p == statusPart && set.Status
}

// state says how the held fields of a part compare with a change.
type state int

const (
	neither state = iota
	before
	after
	// both is for a part whose held fields the change leaves alone.
	both
)

// transition is an object before a change and after it, and the fields by which the two are told apart.
type transition struct {
	before, after *jsontree.Node
	held          []objpath.Path
}

// differences returns those from want to got, in the held fields of a part.
func (t transition) differences(p part, want, got *jsontree.Node) (all []jsontree.Change) {
	for _, path := range t.held {
		if partOf(path) != p {
			continue
		}
		for _, d := range jsontree.Diff(want.Find(path), got.Find(path)) {
			if isPrunedNull := d.Old.Is(jsontree.Null) && d.New == nil; !isPrunedNull {
				d.Path = path.Join(d.Path...)
				all = append(all, d)
			}
		}
	}
	return all
}

// stateOf returns that of a part of an object. added are the values that it has beyond after, all of which mayBeAdded accepts.
func (t transition) stateOf(p part, object *jsontree.Node, mayBeAdded func(jsontree.Change) bool) (_ state, added []jsontree.Change) {
	isBefore, added := t.differences(p, t.before, object) == nil, t.differences(p, t.after, object)
	isOther := func(d jsontree.Change) bool { return d.Old != nil || !mayBeAdded(d) }
	switch {
	case isBefore && added != nil:
		return before, nil
	case slices.ContainsFunc(added, isOther):
		return neither, nil
	case t.differences(p, t.before, t.after) == nil:
		return both, added
	}
	return after, added
}

// onlyAdds reports whether the change leaves all held values of a part where they are.
func (t transition) onlyAdds(p part) bool {
	return !slices.ContainsFunc(t.differences(p, t.before, t.after), func(d jsontree.Change) bool { return d.Old != nil })
}

// revert returns an object with the change taken out of one part. What others have written there stays.
func (t transition) revert(p part, object *jsontree.Node) *jsontree.Node {
	reverted := merge(p.of(t.after), p.of(t.before), p.of(object))
	if p == statusPart {
		return cr.Assemble(object, object, reverted)
	}
	for _, key := range []string{"labels", "annotations"} {
		if reverted.Get("metadata", key).Len() == 0 {
			reverted.Get("metadata").Delete(key)
		}
	}
	reverted.Set("apiVersion", t.before.Get("apiVersion"))
	reverted.Set("kind", object.Get("kind"))
	return cr.Assemble(object, reverted, object)
}

// advance returns an object with the change made in one part.
func (t transition) advance(p part, object *jsontree.Node) *jsontree.Node {
	return transition{t.after, t.before, t.held}.revert(p, object)
}

// merge returns live, with the values of to wherever it has those of from. A list is one value.
func merge(from, to, live *jsontree.Node) *jsontree.Node {
	isObjectOrAbsent := func(n *jsontree.Node) bool { return n == nil || n.Is(jsontree.Object) }
	switch {
	case jsontree.Equal(from, live):
		return to
	case jsontree.Equal(from, to), !live.Is(jsontree.Object), !isObjectOrAbsent(from), !isObjectOrAbsent(to):
		return live
	}
	merged := cr.Without(live)
	for _, m := range slices.Concat(from.Members(), to.Members()) {
		merged.Set(m.Key, merge(from.Get(m.Key), to.Get(m.Key), live.Get(m.Key)))
	}
	if to == nil && merged.Len() == 0 {
		return nil
	}
	return merged
}

// withValues returns a copy of an object in which each difference is made: it has New there.
func withValues(object *jsontree.Node, changes []jsontree.Change) *jsontree.Node {
	if len(changes) == 0 {
		return object
	}
	object = object.Clone()
	for _, d := range changes {
		setAt(object, d.Path, d.New)
	}
	return object
}

// withoutValues is the reverse: it has Old there.
func withoutValues(object *jsontree.Node, changes []jsontree.Change) *jsontree.Node {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].New = changes[i].Old
	}
	return withValues(object, changes)
}
