package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// The stash holds how an object differs from what comes back of it. To leave out what the steps with
// stash: false drop or change, that is first made like what comes back.

// withoutForgotten returns a copy of a hop's input as the stash is to restore it. got is what comes back.
func (c *conversion) withoutForgotten(h Hop, input, got *jsontree.Node) *jsontree.Node {
	want := input.Clone()
	r := newRecord(want)
	r.forgotten = map[int32]bool{}
	output := want.Clone()
	if c.steps(h, output, served, r) != nil || len(r.forgotten) == 0 {
		return input // a failure has ended the hop before
	}
	back, err := c.back(h, output)
	if err != nil {
		return input
	}
	r.forget(want, back, got.Clone())
	return untagged(want)
}

func untagged(n *jsontree.Node) *jsontree.Node {
	n.Tag = 0
	for _, m := range n.Members() {
		untagged(m.Value)
	}
	return n
}

// forget gives each forgotten value below want what got has in its place, or deletes it. back is like got, and
// its tags tell which element of a list is which. Both may be nil.
func (r *record) forget(want, back, got *jsontree.Node) {
	indexes := map[int32]int{}
	for i, m := range back.Members() {
		indexes[m.Value.Tag] = i
	}
	members := want.Members()
	for i, m := range members {
		way := objpath.Path{want.Segment(i)}
		if j, isTagged := indexes[m.Value.Tag]; want.Is(jsontree.Array) && isTagged {
			way[0] = objpath.At(j)
		} else if want.Is(jsontree.Array) && back.Len() != len(members) {
			way[0] = objpath.At(max(back.Len(), got.Len())) // it is not there
		}
		if r.forgotten[m.Value.Tag] {
			members[i].Value = got.Find(way)
		} else if m.Value.IsContainer() {
			r.forget(m.Value, back.Find(way), got.Find(way))
		}
	}
	if want.IsContainer() {
		want.SetMembers(slices.DeleteFunc(members, func(m jsontree.Member) bool { return m.Value == nil }))
	}
}

type scalar struct {
	kind jsontree.Kind
	text string
}

// valuesByTag returns the input's values at and below n, each without what it holds.
func (r *record) valuesByTag(n *jsontree.Node, values map[int32]scalar) map[int32]scalar {
	if n.Tag == gone {
		return values
	}
	if r.inInput(n.Tag) {
		values[n.Tag] = scalar{n.Kind(), n.Text()}
	}
	for _, m := range n.Members() {
		r.valuesByTag(m.Value, values)
	}
	return values
}

// noteForgotten records the values that an action drops or changes below match.
func (r *record) noteForgotten(match *jsontree.Node, apply func() error) error {
	before := r.valuesByTag(match, map[int32]scalar{})
	err := apply()
	after := r.valuesByTag(match, map[int32]scalar{})
	for tag, value := range before {
		if now, isThere := after[tag]; !isThere || now != value {
			r.forgotten[tag] = true
		}
	}
	return err
}
