package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// entry is one difference between an object and its round trip:
//
//	{"path":["spec","rules",{"key":{"name":"a"}},"ttl"],"value":"90.5s","over":"DIGEST"}
//
// A part of the path is a field's name, {"key":KEY} for the list element that has
// these fields, or {"index":2,"list":DIGEST} for a position in an unchanged list.
type entry struct {
	path []part
	// value is what to put there. Without it, what is there is deleted.
	value *jsontree.Node
	// over is what plain conversion left there. Anything else there is the result of an edit, and stays.
	over fingerprint
	// after is the key of the element that a restored element follows, if any.
	after *jsontree.Node
	// order, in place of all three, lists the keys of a list's elements in order.
	order *jsontree.Node
	// repeat, if above zero, makes value one more element with the key of that at path. It
	// is the position of the element in the list, from 1.
	repeat int
}

type part struct {
	field string
	key   *jsontree.Node
	index int
	list  fingerprint
}

func (p part) isField() bool { return p.key == nil && p.list.digest == "" }

func digestOf(n *jsontree.Node) string {
	if n == nil {
		return ""
	}
	sum := sha256.Sum256(n.AppendCanonical(make([]byte, 0, 128)))
	return hex.EncodeToString(sum[:8])
}

func (e entry) append(b []byte) []byte {
	b = append(b, `{"path":[`...)
	for i, p := range e.path {
		if i > 0 {
			b = append(b, ',')
		}
		switch {
		case p.key != nil:
			b = append(p.key.AppendCanonical(append(b, `{"key":`...)), '}')
		case p.list.digest != "":
			b = strconv.AppendInt(append(b, `{"index":`...), int64(p.index), 10)
			b = append(jsontree.AppendString(append(b, `,"list":`...), p.list.digest), '}')
		default:
			b = jsontree.AppendString(b, p.field)
		}
	}
	b = append(b, ']')
	if e.value != nil {
		b = e.value.AppendCanonical(append(b, `,"value":`...))
	}
	if e.over.digest != "" {
		b = jsontree.AppendString(append(b, `,"over":`...), e.over.digest)
	}
	if e.repeat > 0 {
		b = strconv.AppendInt(append(b, `,"repeat":`...), int64(e.repeat), 10)
	}
	if e.after != nil {
		b = e.after.AppendCanonical(append(b, `,"after":`...))
	}
	if e.order != nil {
		b = e.order.AppendCanonical(append(b, `,"order":`...))
	}
	return append(b, '}')
}

func readEntry(n *jsontree.Node, outlines *jsontree.Lookup) (entry, bool) {
	read := func(digest *jsontree.Node) fingerprint {
		return fingerprint{digest.Text(), outlines.Get(digest.Text(), 0)}
	}
	repeat, _ := n.Get("repeat").Int()
	e := entry{value: n.Get("value"), over: read(n.Get("over")), after: n.Get("after"), order: n.Get("order"), repeat: int(repeat)}
	for _, m := range n.Get("path").Members() {
		p := part{key: m.Value.Get("key"), list: read(m.Value.Get("list"))}
		index, hasIndex := m.Value.Get("index").Int()
		switch {
		case m.Value.Is(jsontree.String):
			p.field = m.Value.Text()
		case p.key.Is(jsontree.Object) && p.key.Len() > 0:
		case p.key == nil && p.list.digest != "" && hasIndex && index >= 0:
			p.index = int(index)
		default:
			return entry{}, false
		}
		e.path = append(e.path, p)
	}
	return e, len(e.path) > 0 && (e.value != nil || e.over.digest != "" || e.order.Len() > 0)
}

// keyOf returns the named fields of a list element, or nil if one is not a scalar.
func keyOf(element *jsontree.Node, names []string) *jsontree.Node {
	fields := make([]jsontree.Member, len(names))
	for i, name := range names {
		value := element.Get(name)
		if value == nil || value.IsContainer() {
			return nil
		}
		fields[i] = jsontree.Member{Key: name, Value: value}
	}
	return jsontree.NewObject(fields...)
}

// keyID is a key as something to look up.
func keyID(key *jsontree.Node) string { return string(key.AppendCanonical(make([]byte, 0, 64))) }

func keyNames(key *jsontree.Node) []string {
	names := make([]string, key.Len())
	for i, m := range key.Members() {
		names[i] = m.Key
	}
	return names
}

// positions maps the key of each element of a list to its index. unique is false
// if an element lacks a key or repeats one; a repeated key maps to -1.
func positions(list *jsontree.Node, names []string) (index map[string]int, unique bool) {
	index, unique = make(map[string]int, list.Len()), true
	for i, m := range list.Members() {
		key := keyOf(m.Value, names)
		if key == nil {
			unique = false
			continue
		}
		id := keyID(key)
		if _, repeated := index[id]; repeated {
			i, unique = -1, false
		}
		index[id] = i
	}
	return index, unique
}
