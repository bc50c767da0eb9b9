package jsontree

import (
	"bytes"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// SameText reports whether a and b are unopened and have the same bytes, which
// is a quick proof that they are Equal.
func SameText(a, b *Node) bool {
	return a != nil && b != nil && a.raw != nil && bytes.Equal(a.raw, b.raw)
}

// Equal reports whether a and b hold the same value. The order of keys and the
// spelling of strings and numbers do not count.
func Equal(a, b *Node) bool {
	switch {
	case a == b || SameText(a, b):
		return true
	case a == nil || b == nil || a.kind != b.kind:
		return false
	case a.kind == Number:
		x, xWhole := a.Int()
		y, yWhole := b.Int()
		return xWhole == yWhole && x == y && (xWhole || a.Float() == b.Float())
	case a.kind < Array:
		return a.Text() == b.Text()
	case a.Len() != b.Len():
		return false
	}
	fields := b.Lookup()
	for i, m := range a.members {
		other := b.members[i].Value
		if a.kind == Object {
			other = fields.Get(m.Key, i)
		}
		if !Equal(m.Value, other) {
			return false
		}
	}
	return true
}

// Change is a place where two trees differ. Old or New is nil where absent.
type Change struct {
	Path     objpath.Path
	Old, New *Node
}

// Diff returns the deepest places where a and b differ. Lists of one length are
// compared by position; others differ as a whole.
func Diff(a, b *Node) []Change { return diff(nil, make(objpath.Path, 0, 16), a, b) }

func diff(out []Change, path objpath.Path, a, b *Node) []Change {
	switch {
	case SameText(a, b):
	case a.Is(Object) && b.Is(Object):
		inA, inB := a.Lookup(), b.Lookup()
		for i, m := range a.Members() {
			out = diff(out, append(path, objpath.Key(m.Key)), m.Value, inB.Get(m.Key, i))
		}
		for i, m := range b.Members() {
			if inA.Get(m.Key, i) == nil {
				out = append(out, Change{Path: path.Join(objpath.Key(m.Key)), New: m.Value})
			}
		}
	case a.Is(Array) && b.Is(Array) && a.Len() == b.Len():
		for i, m := range a.members {
			out = diff(out, append(path, objpath.At(i)), m.Value, b.members[i].Value)
		}
	case !Equal(a, b):
		out = append(out, Change{path.Join(), a, b})
	}
	return out
}
