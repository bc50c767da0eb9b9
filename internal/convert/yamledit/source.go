package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// source is the old text, and where each node of it starts and ends.
type source struct {
	text     string // ends with a line end
	style    style
	roots    []*item
	comments []span
	// guards has, by the offset where a block scalar ends, its guard line.
	guards map[int]string

	positions *input.Positions
	nodes     map[*yaml.Node]*node
	scanned   int // comments are known up to here
	err       error
}

type span struct{ start, end int }

// node is a value in the text.
type node struct {
	*yaml.Node
	value  *jsontree.Node
	holder *item
	alias  *node // what an alias stands for
	items  []*item
	// fields holds the items that give a mapping its value, merged ones too.
	fields map[string]*item

	// An anchor and a tag lie from start to props, the content from body to end.
	start, props, body, end int
	header                  int // end of a block scalar's indicators
	bracketed               bool
}

// item is a field of a mapping, an element of a list, or a root.
//
//	lead   blank lines and loose comments, which stay when the item goes
//	head   the comments right above it
//	start  its key or dash, up to mark, just past the colon or dash
//	       its value, and the rest of the value's last line
//	stop   comments below that are indented more deeply, up to end
//
// In flow style, lead is past the comma before, and stop is past its own.
type item struct {
	parent     *node // nil for a root
	index      int
	name       string
	key, value *node
	indent     string

	lead, head, start, mark, stop, end int

	dropped bool
	// whole is set where the target that took the value has it unchanged.
	whole bool
	// The targets that took the item's place and its value, and the first that took anything inside it.
	placed, taken, heir *target
}

func (n *node) isCollection() bool { return n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode }
func (n *node) isBlock() bool      { return n.isCollection() && n.Style&yaml.FlowStyle == 0 }
func (n *node) isBlockScalar() bool {
	return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
}
func (n *node) isEmpty() bool { return n.body == n.end }

func (n *node) resolved() *node {
	if n.alias != nil {
		return n.alias
	}
	return n
}

func (it *item) inBlock() bool { return it != nil && it.parent != nil && it.parent.isBlock() }
func (it *item) inFlow() bool  { return it != nil && it.parent != nil && !it.parent.isBlock() }
func (it *item) isMerge() bool { return it.key != nil && input.IsMerge(it.key.Node) }

// outer returns the item that holds it, or nil.
func (it *item) outer() *item {
	if it.parent == nil {
		return nil
	}
	return it.parent.holder
}

func newSource(part input.Part, roots []*yaml.Node) (*source, error) {
	s := &source{text: string(part.Text), guards: map[int]string{}, nodes: map[*yaml.Node]*node{}}
	s.style = style{json: input.IsJSON(part.Text), eol: firstLineEnd(s.text)}
	if !endsLine(s.text) {
		s.text += s.style.eol
	}
	s.positions = input.NewPositions(s.text, part.Line, s.style.json)
	for _, root := range roots {
		it := &item{}
		it.value = s.node(root, it, 0)
		it.start, it.end = it.value.start, it.value.end
		if it.value.isBlock() {
			first := it.value.items[0]
			// Comments at the top are the file's, not the first field's.
			first.lead, first.head = s.lineStart(first.start), s.lineStart(first.start)
			it.start = first.lead
		}
		s.roots = append(s.roots, it)
	}
	s.token(len(s.text), len(s.text))
	s.style.learn(s)
	return s, s.err
}

// node finds the extent of y, which comes after offset from.
func (s *source) node(y *yaml.Node, holder *item, from int) *node {
	n := &node{Node: y, holder: holder, start: from, props: from, body: from, end: from}
	s.nodes[y] = n
	// The parser puts a value that is left out at the next token.
	omitted := y.Kind == yaml.ScalarNode && y.Value == "" && y.Style&^yaml.TaggedStyle == 0
	if !omitted || y.Anchor != "" || y.Style != 0 {
		n.start = s.positions.Offset(y)
		n.props = s.skipProperties(y, n.start)
		n.body, n.end = n.props, n.props
	}
	if !omitted {
		n.body = s.skipSpace(n.props)
	}
	switch {
	case y.Kind == yaml.AliasNode:
		n.alias, n.end = s.nodes[y.Alias], n.body+1+len(y.Value)
		n.value = n.alias.value
		return n
	case n.isBlock() && n.props > n.start:
		s.blockItems(n, n.props)
	case n.isBlock():
		s.blockItems(n, from)
	case n.isCollection():
		s.flowItems(n)
	case !omitted:
		s.scalarEnd(n)
	}
	s.evaluate(n)
	return n
}

// item reads the next item of n, which starts at offset start.
func (s *source) item(n *node, start int, indent string) *item {
	it := &item{parent: n, index: len(n.items), start: start, mark: start, indent: indent}
	n.items = append(n.items, it)
	if n.Kind == yaml.SequenceNode {
		if n.isBlock() {
			it.mark++
		}
		it.value = s.node(n.Content[it.index], it, it.mark)
		return it
	}
	it.key = s.node(n.Content[2*it.index], it, start)
	it.name, _ = input.KeyName(it.key.Node) // evaluate reports a bad key
	it.mark = it.key.end
	if colon := s.skipSpace(it.mark); strings.HasPrefix(s.text[colon:], ":") {
		it.mark = colon + 1
	}
	it.value = s.node(n.Content[2*it.index+1], it, it.mark)
	return it
}

func itemCount(n *node) int {
	if n.Kind == yaml.MappingNode {
		return len(n.Content) / 2
	}
	return len(n.Content)
}

func (s *source) blockItems(n *node, at int) {
	for range itemCount(n) {
		start := s.skipSpace(at)
		line := s.lineStart(start)
		it := s.item(n, start, strings.Repeat(" ", start-line))
		switch {
		case at > line: // on the line of its parent's dash
			it.lead, it.head = start, start
		case it.index == 0 && at > 0:
			at = s.nextLine(at)
			fallthrough
		default:
			it.lead, it.head = at, s.headStart(at, line, len(it.indent))
		}
		if it.stop = it.value.end; !it.value.isBlock() && !it.value.isBlockScalar() {
			it.stop = s.nextLine(it.stop)
		}
		it.end = s.tailEnd(it.stop, len(it.indent))
		at = it.end
	}
	n.end = at
}

func (s *source) flowItems(n *node) {
	at := n.body
	// The mapping in [a: 1] has no brackets of its own.
	n.bracketed = n.Kind == yaml.SequenceNode || s.text[at] == '{'
	if n.bracketed {
		at = s.skipComment(at + 1)
	}
	for range itemCount(n) {
		start := s.skipSpace(at)
		indent := n.holder.indent
		if i := strings.LastIndexAny(s.text[at:start], "\r\n"); i >= 0 {
			indent = s.text[at+i+1 : start]
		}
		it := s.item(n, start, indent)
		it.lead, it.head, it.stop, it.end = at, at, it.value.end, it.value.end
		if n.bracketed {
			if comma := s.skipSpace(it.stop); s.text[comma] == ',' {
				it.stop = comma + 1
			}
			it.end = s.skipComment(it.stop)
		}
		at = it.end
	}
	if n.end = at; n.bracketed {
		n.end = s.skipSpace(at) + 1
	}
}

// evaluate builds the value of n from those of its items.
func (s *source) evaluate(n *node) {
	var err error
	switch n.Kind {
	case yaml.SequenceNode:
		elements := make([]*jsontree.Node, len(n.items))
		for i, it := range n.items {
			elements[i] = it.value.value
		}
		n.value = jsontree.NewArray(elements...)
	case yaml.MappingNode:
		var entries []input.Entry
		entries, err = input.Entries(n.Node)
		members := make([]jsontree.Member, len(entries))
		n.fields = make(map[string]*item, len(entries))
		for i, e := range entries {
			value := s.nodes[e.Value]
			members[i], n.fields[e.Name] = jsontree.Member{Key: e.Name, Value: value.value}, value.holder
		}
		n.value = jsontree.NewObject(members...)
	default:
		n.value, err = Value(n.Node)
	}
	if s.err == nil {
		s.err = err
	}
}
