package yamledit

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// leftover names the old values that nothing took. scope is the nearest list
// element that lives on, so that nothing is matched from one to another.
type leftover struct {
	scope *item
	value string
}

// infer finds the moves that were not reported, such as those made in CEL: a
// new value that equals one that is gone takes its text.
func (m *matcher) infer(root *item, t *target) {
	leftovers := map[leftover][]origin{}
	var collect func(o origin, scope *item)
	collect = func(o origin, scope *item) {
		if o.from == nil || o.borrowed {
			return
		}
		if o.from.key == nil && (o.from.placed != nil || o.from.taken != nil) {
			scope = o.from
		}
		n := o.from.value
		if o.from.taken == nil {
			key := leftover{scope, canonical(n.value)}
			leftovers[key] = append(leftovers[key], o)
		}
		for i, it := range n.items {
			if it.key == nil {
				collect(o.child(objpath.At(i)), scope)
			} else if n.fields[it.name] == it {
				collect(o.child(objpath.Key(it.name)), scope)
			}
		}
	}
	collect(origin{from: root}, root)

	var visit func(t *target, scope *item)
	visit = func(t *target, scope *item) {
		if t.place != nil && t.place.key == nil {
			scope = t.place
		}
		if t.from == nil && len(leftovers) > 0 {
			key := leftover{scope, canonical(t.value)}
			if i := choose(t, leftovers[key]); i >= 0 {
				o := leftovers[key][i]
				leftovers[key] = slices.Delete(leftovers[key], i, i+1)
				m.take(t, o)
				m.placeMoved()
			}
		}
		for _, child := range t.children {
			visit(child, scope)
		}
	}
	visit(t, root)
}

// choose returns the likeliest origin of t among equal values, or -1. That two
// values are both true, or both 1, says little unless their places are akin.
func choose(t *target, candidates []origin) int {
	telling := len(t.children) > 0 || t.value.Is(jsontree.String) || t.value.Is(jsontree.Number) && len(t.value.Text()) > 1
	best := -1
	for i, o := range candidates {
		switch it := o.from; {
		case it.taken != nil:
		case it.key != nil && it.name == t.name, t.parent != nil && it == t.parent.place, t.place != nil && it.outer() == t.place:
			return i
		case telling && best < 0:
			best = i
		}
	}
	return best
}
