// Package jsontree is a JSON tree that is parsed only where it is read. A part
// that nothing looks into stays the bytes that came in, and is written by one copy.
//
// A tree points into the text that it was parsed from, keys and strings too, so
// that text must not change while any of them is in use. Reading opens nodes:
// a tree is not safe for concurrent use.
package jsontree

import (
	"iter"
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Kind is the JSON type of a Node.
type Kind uint8

// The JSON types.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "an object"}[k]
}

// Node is a JSON value. A nil *Node stands for an absent one, and can be read.
type Node struct {
	raw     []byte // valid JSON; nil once an object or array has been opened
	members []Member
	index   *fieldIndex // only of a wide object that has been searched
	// Tag is the caller's own. Clone keeps it.
	Tag  int32
	kind Kind
}

// Member is a field of an object, or with an empty Key an element of an array.
type Member struct {
	Key   string
	Value *Node
}

// NewObject returns an object with these members, whose keys must differ.
func NewObject(members ...Member) *Node { return &Node{kind: Object, members: members} }

// NewArray returns an array of these elements.
func NewArray(elements ...*Node) *Node {
	n := &Node{kind: Array, members: make([]Member, len(elements))}
	for i, e := range elements {
		n.members[i].Value = e
	}
	return n
}

// Kind returns the type of n, which must not be nil.
func (n *Node) Kind() Kind { return n.kind }

// Is reports whether n is present and has this type.
func (n *Node) Is(kind Kind) bool { return n != nil && n.kind == kind }

// IsContainer reports whether n is an object or an array.
func (n *Node) IsContainer() bool { return n != nil && n.kind >= Array }

// Members returns the fields or elements of n, in order. The slice is n's own:
// a caller may replace its values, and changes a key only by Rename or SetMembers.
func (n *Node) Members() []Member {
	if !n.IsContainer() {
		return nil
	}
	if n.raw != nil {
		n.open(1)
	}
	return n.members
}

// SetMembers replaces the contents of an object or array.
func (n *Node) SetMembers(members []Member) { n.raw, n.members, n.index = nil, members, nil }

// Len returns the number of fields or elements.
func (n *Node) Len() int { return len(n.Members()) }

// IndexOf returns the position of a field, or -1.
func (n *Node) IndexOf(key string) int {
	if !n.Is(Object) {
		return -1
	}
	if len(n.Members()) > narrowObject {
		return n.indexInWide(key)
	}
	return n.search(key)
}

// Get returns the value that these keys lead to, or nil.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		i := n.IndexOf(key)
		if i < 0 {
			return nil
		}
		n = n.members[i].Value
	}
	return n
}

// Find returns the value at a path without [*], or nil.
func (n *Node) Find(path objpath.Path) *Node {
	for _, s := range path {
		switch {
		case s.Kind == objpath.Field:
			n = n.Get(s.Name)
		case s.Kind == objpath.Index && n.Is(Array) && s.Index < n.Len():
			n = n.members[s.Index].Value
		default:
			return nil
		}
	}
	return n
}

// Segment returns the way from n to its member at position i.
func (n *Node) Segment(i int) objpath.Segment {
	if n.kind == Array {
		return objpath.At(i)
	}
	return objpath.Key(n.Members()[i].Key)
}

// Set writes a field of an object, in its place if it has one. A nil value deletes it.
func (n *Node) Set(key string, value *Node) {
	switch i := n.IndexOf(key); {
	case value == nil:
		n.Delete(key)
	case i >= 0:
		n.members[i].Value = value
	default:
		n.index.add(key, len(n.members))
		n.members = append(n.members, Member{key, value})
	}
}

// Rename gives a field, which n must have, a key that n lacks. It keeps its place.
func (n *Node) Rename(key, to string) {
	i := n.IndexOf(key)
	n.members[i].Key = to
	n.index = nil
}

// Delete removes a field and returns its value, or nil.
func (n *Node) Delete(key string) *Node {
	i := n.IndexOf(key)
	if i < 0 {
		return nil
	}
	value := n.members[i].Value
	n.members = slices.Delete(n.members, i, i+1)
	if isLast := i == len(n.members); isLast && n.index != nil {
		delete(n.index.positions, key)
	} else {
		n.index = nil
	}
	return value
}

// Clone returns a copy that can be changed on its own. It costs as much as the
// part of n that has been opened.
func (n *Node) Clone() *Node {
	if n == nil {
		return nil
	}
	count := n.Opened()
	c := cloner{nodes: make([]Node, count+1), members: make([]Member, count)}
	return c.clone(n)
}

// Opened returns how many values below n have a Node of their own.
func (n *Node) Opened() int {
	count := len(n.members)
	for _, m := range n.members {
		if len(m.Value.members) > 0 {
			count += m.Value.Opened()
		}
	}
	return count
}

// Close turns n back into text, which frees the Nodes below it and forgets their Tags.
func (n *Node) Close() {
	if n.raw == nil {
		*n = Node{raw: n.Append(make([]byte, 0, n.Size().Bytes)), Tag: n.Tag, kind: n.kind}
	}
}

// cloner hands out parts of two allocations.
type cloner struct {
	nodes   []Node
	members []Member
}

func (c *cloner) clone(n *Node) *Node {
	out := &c.nodes[0]
	c.nodes = c.nodes[1:]
	out.raw, out.Tag, out.kind = n.raw, n.Tag, n.kind
	size := len(n.members)
	if size == 0 {
		return out
	}
	out.members, c.members = c.members[:size:size], c.members[size:]
	for i, m := range n.members {
		out.members[i] = Member{m.Key, c.clone(m.Value)}
	}
	return out
}

// Walk calls visit for n and, where visit returns true, for what is below.
// The path is only valid during the call.
func (n *Node) Walk(visit func(path objpath.Path, n *Node) bool) {
	n.walk(make(objpath.Path, 0, 16), visit)
}

func (n *Node) walk(path objpath.Path, visit func(objpath.Path, *Node) bool) {
	if !visit(path, n) {
		return
	}
	for i, m := range n.Members() {
		m.Value.walk(append(path, n.Segment(i)), visit)
	}
}

// Leaves yields the values at and below n that hold no others. at is the path of n, which may be nil.
func (n *Node) Leaves(at objpath.Path) iter.Seq2[objpath.Path, *Node] {
	return func(yield func(objpath.Path, *Node) bool) {
		if n == nil {
			return
		}
		more := true
		n.Walk(func(path objpath.Path, n *Node) bool {
			if more && n.Len() == 0 {
				more = yield(at.Join(path...), n)
			}
			return more
		})
	}
}

// Each calls visit for every value below n that a pattern matches. visit may keep the path.
func (n *Node) Each(pattern objpath.Path, visit func(objpath.Path, *Node)) {
	n.each(nil, pattern, visit)
}

func (n *Node) each(at, rest objpath.Path, visit func(objpath.Path, *Node)) {
	switch {
	case n == nil:
	case len(rest) == 0:
		visit(at, n)
	case rest[0].Kind == objpath.Every:
		for i, m := range n.Members() {
			m.Value.each(at.Join(n.Segment(i)), rest[1:], visit)
		}
	default:
		n.Find(rest[:1]).each(at.Join(rest[0]), rest[1:], visit)
	}
}
