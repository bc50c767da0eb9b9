package jsontree

import (
	"fmt"
	"math"
	"sync"
)

// MaxDepth bounds the nesting of objects and arrays.
const MaxDepth = 1000

// Parse checks all of data, and opens none of it.
func Parse(data []byte) (*Node, error) {
	s := NewScanner(data)
	n, err := s.Value(0)
	if err != nil {
		return nil, err
	}
	return n, s.End()
}

// Scanner reads one JSON text from front to back, so that a caller can take the
// objects of a large list one at a time, in a single pass.
type Scanner struct {
	data  []byte
	pos   int
	depth int
}

// NewScanner returns a Scanner at the start of data.
func NewScanner(data []byte) *Scanner { return &Scanner{data: data} }

// Value reads the next value and opens its top levels, which saves scanning
// them again for a caller that is sure to look there.
func (s *Scanner) Value(levels int) (*Node, error) {
	b := builders.Get().(*builder)
	n, end := b.value(s.data, skipSpace(s.data, s.pos), levels, MaxDepth-s.depth)
	if end < 0 {
		return nil, s.errorAt(^end) // b may hold a part of the tree, so it is not reused
	}
	b.release()
	s.pos = end
	return &n, nil
}

// ShortValue is Value for one that is valid and shorter than size bytes. For any
// other it returns nil, and reads nothing.
func (s *Scanner) ShortValue(levels, size int) *Node {
	window := *s
	window.data = s.data[:min(s.pos+size, len(s.data))]
	n, err := window.Value(levels)
	if err != nil || window.pos == s.pos+size {
		return nil
	}
	s.pos = window.pos
	return n
}

// Offset returns how many bytes have been read.
func (s *Scanner) Offset() int { return s.pos }

// Peek returns the type that the next value has if it is valid.
func (s *Scanner) Peek() Kind {
	if s.pos = skipSpace(s.data, s.pos); s.pos == len(s.data) {
		return Null
	}
	return kindOf(s.data[s.pos])
}

// Object reads an object. field has to read the value of each key.
func (s *Scanner) Object(field func(key string) error) error {
	return s.container('{', '}', func() error {
		key, next := scanKey(s.data, skipSpace(s.data, s.pos))
		if next < 0 {
			return s.errorAt(^next)
		}
		s.pos = next
		return field(key)
	})
}

// Array reads an array. element has to read one value.
func (s *Scanner) Array(element func() error) error { return s.container('[', ']', element) }

func (s *Scanner) container(opener, closer byte, member func() error) error {
	if !s.accept(opener) {
		return fmt.Errorf("expected %s at byte %d of the JSON", kindOf(opener), s.pos)
	}
	if s.accept(closer) {
		return nil
	}
	s.depth++
	defer func() { s.depth-- }()
	for {
		if err := member(); err != nil {
			return err
		}
		if s.accept(closer) {
			return nil
		}
		if !s.accept(',') {
			return s.errorAt(s.pos)
		}
	}
}

func (s *Scanner) accept(c byte) bool {
	if s.pos = skipSpace(s.data, s.pos); s.pos == len(s.data) || s.data[s.pos] != c {
		return false
	}
	s.pos++
	return true
}

// End checks that only white space is left.
func (s *Scanner) End() error {
	if end := skipSpace(s.data, s.pos); end < len(s.data) {
		return fmt.Errorf("invalid JSON: text after the value, at byte %d", end)
	}
	return nil
}

// errorAt names the place and never the text, which may be secret.
func (s *Scanner) errorAt(i int) error {
	switch {
	case i >= len(s.data):
		return fmt.Errorf("invalid JSON: it ends early, after %d bytes", len(s.data))
	case s.data[i] == '{' || s.data[i] == '[':
		return fmt.Errorf("invalid JSON at byte %d, or more than %d levels of nesting", i, MaxDepth)
	}
	return fmt.Errorf("invalid JSON at byte %d", i)
}

// open sets no limit on nesting: the text has been checked, or written by Close.
func (n *Node) open(levels int) {
	if len(n.raw) > longText && levels == 1 {
		n.openLong()
		return
	}
	b := builders.Get().(*builder)
	opened, _ := b.value(n.raw, 0, levels, math.MaxInt)
	b.release()
	n.SetMembers(opened.members)
}

// longText is the length above which a container may have too many members for a builder, which holds each twice.
const longText = 256 << 10

// openLong reads the text once to count the members, and once to make them.
func (n *Node) openLong() {
	count := 0
	n.scanMembers(func(string, []byte) { count++ })
	nodes, members := make([]Node, count), make([]Member, 0, count)
	n.scanMembers(func(key string, raw []byte) {
		node := &nodes[len(members)]
		*node = Node{raw: raw, kind: kindOf(raw[0])}
		members = append(members, Member{key, node})
	})
	n.setParsed(members)
}

func (n *Node) scanMembers(visit func(key string, raw []byte)) {
	last := len(n.raw) - 1
	for i := skipSpace(n.raw, 1); i < last; {
		var key string
		if n.kind == Object {
			key, i = scanKey(n.raw, i)
		}
		end := skipValue(n.raw, i, math.MaxInt)
		visit(key, n.raw[i:end:end])
		comma := skipSpace(n.raw, end)
		i = skipSpace(n.raw, comma+1)
	}
}

// builder collects a container's members on a stack, so that each container
// costs two allocations of the exact size.
type builder struct {
	stack []pending
	// used is the most that the stack has held since its release.
	used int
}

type pending struct {
	key  string
	node Node
}

var builders = sync.Pool{New: func() any { return new(builder) }}

// release clears the stack, which would keep the text alive. It lets go of that of a rare, very long list.
func (b *builder) release() {
	const maxPooled = 1 << 14
	clear(b.stack[:b.used])
	b.used = 0
	if cap(b.stack) <= maxPooled {
		builders.Put(b)
	}
}

// value returns the value at offset i, and the offset after it. It returns a Node and
// takes no pointer to one, which the recursion would move to the heap.
func (b *builder) value(data []byte, i, levels, room int) (Node, int) {
	if i >= len(data) {
		return Node{}, ^i
	}
	kind := kindOf(data[i])
	if levels == 0 || kind < Array || room == 0 {
		end := skipValue(data, i, room)
		if end < 0 {
			return Node{}, end
		}
		return Node{raw: data[i:end:end], kind: kind}, end
	}
	closer, base := data[i]+2, len(b.stack) // '['+2 is ']', and '{'+2 is '}'
	i = skipSpace(data, i+1)
	for more := i >= len(data) || data[i] != closer; more; {
		var p pending
		if kind == Object {
			if p.key, i = scanKey(data, i); i < 0 {
				return Node{}, i
			}
		}
		if p.node, i = b.value(data, i, levels-1, room-1); i < 0 {
			return Node{}, i
		}
		b.stack = append(b.stack, p)
		if i = skipSpace(data, i); i >= len(data) || data[i] != ',' && data[i] != closer {
			return Node{}, ^i
		}
		if more = data[i] == ','; more {
			i = skipSpace(data, i+1)
		}
	}
	return b.finish(kind, base), i + 1
}

func (b *builder) finish(kind Kind, base int) Node {
	found := b.stack[base:]
	nodes, members := make([]Node, len(found)), make([]Member, len(found))
	for i := range found {
		nodes[i] = found[i].node
		members[i] = Member{found[i].key, &nodes[i]}
	}
	b.used = max(b.used, len(b.stack))
	b.stack = b.stack[:base]
	n := Node{kind: kind}
	n.setParsed(members)
	return n
}

func (n *Node) setParsed(members []Member) {
	if n.kind == Object {
		members = lastOfEachKey(members)
	}
	n.SetMembers(members)
}

// lastOfEachKey settles repeated keys as the standard decoder does.
func lastOfEachKey(members []Member) []Member {
	// The API server sorts keys, and sorted keys cannot repeat.
	sorted := true
	for i := 1; i < len(members) && sorted; i++ {
		sorted = members[i-1].Key < members[i].Key
	}
	if sorted || len(members) <= narrowObject && distinct(members) {
		return members
	}
	seen := make(map[string]int, len(members))
	out := members[:0]
	for _, m := range members {
		if i, ok := seen[m.Key]; ok {
			out[i] = m
			continue
		}
		seen[m.Key] = len(out)
		out = append(out, m)
	}
	return out
}

func distinct(members []Member) bool {
	for i := range members {
		for j := range i {
			if members[i].Key == members[j].Key {
				return false
			}
		}
	}
	return true
}

// scanKey reads a key and its colon, and returns the offset of the value.
func scanKey(data []byte, i int) (string, int) {
	if i >= len(data) || data[i] != '"' {
		return "", ^i
	}
	end := skipString(data, i)
	if end < 0 {
		return "", end
	}
	colon := skipSpace(data, end)
	if colon >= len(data) || data[colon] != ':' {
		return "", ^colon
	}
	return unquote(data[i:end]), skipSpace(data, colon+1)
}

func kindOf(first byte) Kind {
	switch first {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	}
	return Number
}
