package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// An outline names the fields that a value had when its digest was taken, so that the value
// is still known once defaults have added others. It is the value with 0 for all that holds
// no object, and without the elements at the end of a list that repeat the one before.

// outlineOf returns nil for a value to which no field can be added.
func outlineOf(n *jsontree.Node) *jsontree.Node {
	if !n.IsContainer() {
		return nil
	}
	members, holdsObject := make([]jsontree.Member, n.Len()), n.Is(jsontree.Object)
	for i, m := range n.Members() {
		inner := outlineOf(m.Value)
		holdsObject = holdsObject || inner != nil
		if inner == nil {
			inner = jsontree.NewInt(0)
		}
		members[i] = jsontree.Member{Key: m.Key, Value: inner}
	}
	if !holdsObject {
		return nil
	}
	if n.Is(jsontree.Object) {
		return jsontree.NewObject(members...)
	}
	for len(members) > 1 && jsontree.Equal(members[len(members)-1].Value, members[len(members)-2].Value) {
		members = members[:len(members)-1]
	}
	list := jsontree.NewArray()
	list.SetMembers(members)
	return list
}

// cutTo returns n without the fields that an outline lacks. It shares the rest with n.
func cutTo(outline, n *jsontree.Node) *jsontree.Node {
	switch {
	case outline.Is(jsontree.Object) && n.Is(jsontree.Object):
		var members []jsontree.Member
		known := outline.Lookup()
		for i, m := range n.Members() {
			if inner := known.Get(m.Key, i); inner != nil {
				members = append(members, jsontree.Member{Key: m.Key, Value: cutTo(inner, m.Value)})
			}
		}
		return jsontree.NewObject(members...)
	case outline.Is(jsontree.Array) && outline.Len() > 0 && n.Is(jsontree.Array):
		elements := make([]*jsontree.Node, n.Len())
		for i, m := range n.Members() {
			elements[i] = cutTo(outline.Members()[min(i, outline.Len()-1)].Value, m.Value)
		}
		return jsontree.NewArray(elements...)
	}
	return n
}

// fingerprint is what a stash knows of a value in order to tell whether it has been edited.
type fingerprint struct {
	// digest is empty for a value that is absent.
	digest  string
	outline *jsontree.Node
}

func fingerprintOf(n *jsontree.Node) fingerprint { return fingerprint{digestOf(n), outlineOf(n)} }

func (e entry) goesByOutline() bool {
	return e.over.outline != nil || slices.ContainsFunc(e.path, func(p part) bool { return p.list.outline != nil })
}

// outlinesOf returns those of some entries, by digest. Many entries may share one.
func outlinesOf(entries map[string][]entry) *jsontree.Node {
	var members []jsontree.Member
	seen := map[string]bool{}
	note := func(f fingerprint) {
		if f.outline != nil && !seen[f.digest] {
			seen[f.digest], members = true, append(members, jsontree.Member{Key: f.digest, Value: f.outline})
		}
	}
	for _, group := range entries {
		for _, e := range group {
			note(e.over)
			for _, p := range e.path {
				note(p.list)
			}
		}
	}
	return jsontree.NewObject(members...)
}
