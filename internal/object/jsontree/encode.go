package jsontree

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Append appends the JSON of n to dst.
func (n *Node) Append(dst []byte) []byte {
	if n.raw != nil {
		return append(dst, n.raw...)
	}
	return n.appendMembers(dst, n.members, (*Node).Append)
}

// Bytes returns the JSON of n.
func (n *Node) Bytes() []byte { return n.Append(nil) }

// AppendCanonical appends JSON that is the same for all Equal values.
func (n *Node) AppendCanonical(dst []byte) []byte {
	switch n.kind {
	case Object:
		return n.appendMembers(dst, n.Sorted(), (*Node).AppendCanonical)
	case Array:
		return n.appendMembers(dst, n.Members(), (*Node).AppendCanonical)
	case String:
		return AppendString(dst, n.Text())
	case Number:
		if v, ok := n.Int(); ok {
			return strconv.AppendInt(dst, v, 10)
		}
		if text, err := json.Marshal(n.Float()); err == nil {
			return append(dst, text...)
		}
	}
	return append(dst, n.raw...)
}

// Sorted returns the fields of an object in the order of their keys. The caller
// must not change the slice.
func (n *Node) Sorted() []Member {
	byKey := func(a, b Member) int { return strings.Compare(a.Key, b.Key) }
	members := n.Members()
	if !slices.IsSortedFunc(members, byKey) {
		members = slices.Clone(members)
		slices.SortFunc(members, byKey)
	}
	return members
}

func (n *Node) appendMembers(dst []byte, members []Member, value func(*Node, []byte) []byte) []byte {
	opener, closer := byte('['), byte(']')
	if n.kind == Object {
		opener, closer = '{', '}'
	}
	dst = append(dst, opener)
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.kind == Object {
			dst = append(AppendString(dst, m.Key), ':')
		}
		dst = value(m.Value, dst)
	}
	return append(dst, closer)
}

// MarshalJSON lets a Node be a field of a struct that encoding/json writes.
func (n *Node) MarshalJSON() ([]byte, error) { return n.Bytes(), nil }

// UnmarshalJSON lets a Node be a field of a struct that encoding/json reads.
func (n *Node) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(slices.Clone(data))
	if err == nil {
		*n = *parsed
	}
	return err
}

// Any returns n as the Kubernetes libraries hold JSON: maps, slices, int64 and
// float64. It opens nothing in n.
func (n *Node) Any() any {
	if n.IsContainer() && n.raw != nil {
		n = &Node{raw: n.raw, kind: n.kind}
		n.open(MaxDepth)
	}
	switch n.kind {
	case Object:
		out := make(map[string]any, len(n.members))
		for _, m := range n.members {
			out[m.Key] = m.Value.Any()
		}
		return out
	case Array:
		out := make([]any, len(n.members))
		for i, m := range n.members {
			out[i] = m.Value.Any()
		}
		return out
	case String:
		return n.Text()
	case Bool:
		return n.raw[0] == 't'
	case Number:
		if v, ok := n.Int(); ok {
			return v
		}
		return n.Float()
	}
	return nil
}

// Map is Any for an object. It returns nil for any other value.
func (n *Node) Map() map[string]any {
	if !n.Is(Object) {
		return nil
	}
	return n.Any().(map[string]any)
}

// FromAny returns the tree of anything that encoding/json can write.
func FromAny(value any) (*Node, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}
