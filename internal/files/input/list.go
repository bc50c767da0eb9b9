package input

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// batchSize is about how much of a List's text is parsed at a time. Its nodes take thirty times as much.
const batchSize = 32 << 10

// ListText is a part that looks like a List, and where its items are. It is found without
// parsing, so it counts only if every batch parses as a List of so many items.
type ListText struct {
	Part
	items []span
	// start is where the text of the items starts, with the comments above the first.
	start int
}

type span struct{ start, end int }

// Batch is a List with some of the items of a longer one.
type Batch struct {
	// Part has the Line at which the items keep theirs.
	Part
	// Start and End are where the items are in the longer List's part.
	Start, End int

	count, firstLine int
}

// FindList returns nil unless a part has items at its top level, in JSON or in YAML's block style.
func FindList(part Part) *ListText {
	list := &ListText{Part: part}
	if looksLikeJSON(part.Text) {
		list.findInJSON()
	} else {
		list.findInYAML()
	}
	if len(list.items) == 0 {
		return nil
	}
	return list
}

func (l *ListText) findInJSON() {
	s := jsontree.NewScanner(l.Text)
	err := s.Object(func(key string) error {
		if key != "items" || l.items != nil {
			_, err := s.Value(0)
			return err
		}
		return s.Array(func() error {
			s.Peek() // skips white space
			start := s.Offset()
			_, err := s.Value(0)
			l.items = append(l.items, span{start, s.Offset()})
			return err
		})
	})
	if err != nil || s.End() != nil || l.items == nil {
		l.items = nil
		return
	}
	l.start = l.items[0].start
}

func (l *ListText) findInYAML() {
	column := -1
	for at, next := 0, 0; at < len(l.Text); at = next {
		next = nextLine(l.Text, at)
		line := l.Text[at:next]
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		_, isItem := cutMarker(content, "-")
		switch {
		case l.start == 0:
			if rest, isKey := cutMarker(line, "items:"); isKey && isBlank(rest) {
				l.start = next
			}
		case isItem && (column < 0 || indent == column):
			column = indent
			l.items = append(l.items, span{at, next})
		case column < 0 && isBlank(line):
		case column >= 0 && (indent > column || isBlank(line)):
			l.items[len(l.items)-1].end = next
		default:
			return
		}
	}
}

// Cut returns the text before the items, theirs, and that after them.
func (l *ListText) Cut() (head, items, tail []byte) {
	end := l.items[len(l.items)-1].end
	return l.Text[:l.start], l.Text[l.start:end], l.Text[end:]
}

// InBatches parses a long List, which may be nil, a batch at a time. If it returns false, the part has to be
// parsed whole, and what visit has seen does not count: visit has returned false, or the List cannot be cut.
func (p *Parser) InBatches(list *ListText, visit func(batch Batch, root *yaml.Node) bool) bool {
	expansion := p.expansion
	isDone := list != nil && list.eachBatch(func(batch Batch) bool {
		root := p.parseBatch(batch)
		return root != nil && visit(batch, root)
	})
	if !isDone {
		p.expansion = expansion
	}
	return isDone
}

// eachBatch returns false at once for a List that is short, or has anchors or aliases around its items.
func (l *ListText) eachBatch(visit func(Batch) bool) bool {
	head, items, tail := l.Cut()
	if len(items) < 2*batchSize || len(head)+len(tail) > batchSize || bytes.ContainsAny(slices.Concat(head, tail), "&*") {
		return false
	}
	start, line := l.start, l.Line
	for rest := l.items; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].end-start < batchSize {
			count++
		}
		end := rest[count-1].end
		batch := Batch{
			Part: Part{Text: slices.Concat(head, l.Text[start:end], tail), Line: line}, Start: start, End: end,
			count: count, firstLine: line + countLines(head) + countLines(l.Text[start:rest[0].start]),
		}
		if !visit(batch) {
			return false
		}
		rest = rest[count:]
		if len(rest) > 0 {
			line += countLines(l.Text[start:rest[0].start])
			start = rest[0].start
		}
	}
	return true
}

// parseBatch returns the root of a batch, or nil if it is not the List that it looked like. Its
// items may use an anchor in another batch, or the cut may have gone through a quoted string.
func (p *Parser) parseBatch(batch Batch) *yaml.Node {
	roots, err := p.Parse(batch.Part)
	if err != nil || len(roots) != 1 {
		return nil
	}
	items := ListItems(roots[0])
	if items == nil || len(items.Content) != batch.count || items.Line > batch.firstLine || items.Content[0].Line < batch.firstLine {
		return nil
	}
	return roots[0]
}
