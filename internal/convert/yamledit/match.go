package yamledit

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// target is a part of the new value, and the old text that it is made from.
type target struct {
	parent   *target
	name     string
	path     string
	value    *jsontree.Node
	children []*target

	// place gives the key and the comments above. It differs from the origin
	// where a value moves into its own child or parent.
	place *item
	origin
	// rescued holds comments that lost their place, to be written above.
	rescued []string
	// rescuing is set where that is so of a target below.
	rescuing bool
}

// origin is where a value was in the old text. It is zero for a new one.
type origin struct {
	from     *item
	fromPath string
	// borrowed is set where the text belongs to another place, reached through
	// an alias or a copy. It lends its spelling, and keeps its comments and anchors.
	borrowed bool
}

// own returns the item whose value text t takes over, or nil.
func (t *target) own() *item {
	if t.borrowed {
		return nil
	}
	return t.from
}

func (t *target) inMapping() bool { return t.parent.value.Is(jsontree.Object) }

func childPath(parent string, s objpath.Segment) string {
	if s.Kind == objpath.Index {
		return parent + "/" + strconv.Itoa(s.Index)
	}
	return parent + "/" + strconv.Quote(s.Name)
}

func pathKey(path objpath.Path) (key string) {
	for _, s := range path {
		key = childPath(key, s)
	}
	return key
}

// child returns the origin one segment down.
func (o origin) child(s objpath.Segment) origin {
	if o.from == nil {
		return origin{}
	}
	n := o.from.value.resolved()
	it := n.fields[s.Name]
	if s.Kind == objpath.Index {
		if it = nil; n.Kind == yaml.SequenceNode && s.Index < len(n.items) {
			it = n.items[s.Index]
		}
	}
	if it == nil {
		return origin{}
	}
	return origin{from: it, fromPath: childPath(o.fromPath, s), borrowed: o.borrowed || it.parent != o.from.value}
}

func find(root *item, path objpath.Path) origin {
	o := origin{from: root}
	for _, s := range path {
		o = o.child(s)
	}
	return o
}

type matcher struct {
	arrivals   map[string]origin // by new path
	departures map[string]string // new path by old path
	// wrapped has, for a target that takes only the place of its origin, the one inside it that takes the value.
	wrapped map[string]string
	// waiting holds the moved targets. Those that stay in place choose first.
	waiting []*target
}

// match builds the targets for value, which replaces root. root is nil for a new document.
func match(root *item, value *jsontree.Node, moves []Move) *target {
	m := matcher{arrivals: map[string]origin{}, departures: map[string]string{}, wrapped: map[string]string{}}
	for _, move := range moves {
		o, to := find(root, move.From), pathKey(move.To)
		if o.from == nil {
			continue
		}
		o.borrowed = o.borrowed || move.Copied
		if m.arrivals[to] = o; move.Copied {
			continue
		}
		// An entry of a map that turns into {name: KEY, value: VALUE} is the origin of all three.
		if outer := m.departures[o.fromPath]; outer != "" && strings.HasPrefix(to, outer+"/") {
			if delete(m.arrivals, to); value.Find(move.To).Is(o.from.value.value.Kind()) {
				if earlier, found := m.wrapped[outer]; found {
					delete(m.arrivals, earlier)
				}
				m.arrivals[to], m.wrapped[outer] = o, to
			}
			continue
		}
		m.departures[o.fromPath] = to
	}
	t := newTarget(nil, "", "", value)
	m.offer(t, origin{from: root})
	m.placeMoved()
	if root != nil {
		m.infer(root, t)
	}
	return t
}

func newTarget(parent *target, name, path string, value *jsontree.Node) *target {
	t := &target{parent: parent, name: name, path: path, value: value}
	if value.IsContainer() {
		for i, member := range value.Members() {
			t.children = append(t.children, newTarget(t, member.Key, childPath(path, value.Segment(i)), member.Value))
		}
	}
	return t
}

// offer gives t what stood at its place, unless that has moved away.
func (m *matcher) offer(t *target, o origin) {
	_, arrives := m.arrivals[t.path]
	if o.from != nil {
		old := o.from.value.value
		to, departs := m.departures[o.fromPath]
		stays := !departs || to == t.path || !arrives && t.parent != nil && t.inMapping() && jsontree.Equal(old, t.value)
		if !o.borrowed && (stays || strings.HasPrefix(to, t.path+"/")) {
			t.occupy(o.from)
		}
		if stays && !arrives && (old.Kind() == t.value.Kind() || !old.IsContainer() && !t.value.IsContainer()) {
			m.take(t, o)
			return
		}
	}
	if arrives {
		m.waiting = append(m.waiting, t)
		return
	}
	m.descend(t)
}

func (m *matcher) placeMoved() {
	for len(m.waiting) > 0 {
		t := m.waiting[0]
		m.waiting = m.waiting[1:]
		if o := m.arrivals[t.path]; m.wrapped[t.path] == "" {
			m.take(t, o)
		} else {
			if !o.borrowed && t.place == nil {
				t.occupy(o.from)
			}
			m.descend(t)
		}
	}
}

// take makes t from the text at o.
func (m *matcher) take(t *target, o origin) {
	t.origin = o
	whole := jsontree.Equal(o.from.value.value, t.value)
	t.borrowed = o.borrowed || o.from.taken != nil || o.from.goesElsewhere(t) || whole && o.from.isBrokenUp()
	if !t.borrowed {
		o.from.taken, o.from.whole = t, whole
		o.from.bequeath(t)
		if t.place == nil {
			t.occupy(o.from)
		}
	}
	m.descend(t)
}

// goesElsewhere reports whether it is a part of some text that is copied whole, and not to around t.
func (it *item) goesElsewhere(t *target) bool {
	for it = it.outer(); it != nil; it = it.outer() {
		if it.whole {
			return !strings.HasPrefix(t.path, it.taken.path+"/")
		}
	}
	return false
}

// isBrokenUp reports whether a target has taken something inside it.
func (it *item) isBrokenUp() bool {
	return slices.ContainsFunc(it.value.items, func(inner *item) bool { return inner.heir != nil })
}

func (t *target) occupy(it *item) {
	if it.placed == nil {
		t.place, it.placed = it, t
		it.bequeath(t)
	}
}

func (it *item) bequeath(t *target) {
	for ; it != nil && it.heir == nil; it = it.outer() {
		it.heir = t
	}
}

func (m *matcher) descend(t *target) {
	var origins []origin
	if t.from != nil && t.value.Is(jsontree.Array) && t.from.value.value.Is(jsontree.Array) {
		origins = m.align(t)
	}
	for i, child := range t.children {
		switch {
		case child.from != nil || child.place != nil: // a move found it before its parent was inferred
		case origins != nil:
			m.offer(child, origins[i])
		default:
			m.offer(child, t.child(t.value.Segment(i)))
		}
	}
}
