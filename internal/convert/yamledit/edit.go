// Package yamledit rewrites YAML or JSON text to hold a new value, and keeps
// every byte that the change does not concern.
//
// It works in four passes. The parser's nodes get their extents in the text
// (source.go). Each part of the new value is matched with the part of the text
// that it came from (match.go). The new text is put together from those pieces
// (block.go, flow.go). Last, it is parsed again and compared with the new value.
package yamledit

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Change is what becomes of one root.
type Change struct {
	Value *jsontree.Node
	// Moves say where values came from, so that their comments and spelling go
	// along. They shape the text, never its meaning.
	Moves []Move
	// Dropped holds the paths of old values whose comments go with them. Every other comment stays.
	Dropped []objpath.Path
	// Append holds new documents to follow this one. JSON has no way to hold them.
	Append []*jsontree.Node
}

// Move leads from a path in the old value to one in the new.
type Move struct {
	From, To objpath.Path
	// Copied is true if the value stays at From too.
	Copied bool
}

// Edit returns the text of part with a change made to each of its roots. It
// fails where the new text would not read back as the new values.
func Edit(part input.Part, roots []*yaml.Node, changes []Change) ([]byte, error) {
	src, err := newSource(part, roots)
	if err != nil {
		return nil, err
	}
	text := settle(src.rewrite(changes))
	if len(src.text) > len(part.Text) {
		// The file had no last line end, and still has none.
		if cut := strings.TrimSuffix(text, src.style.eol); !endsLine(cut) {
			text = cut
		}
	}
	return []byte(text), verify([]byte(text), changes)
}

func (s *source) rewrite(changes []Change) string {
	var out strings.Builder
	at := 0
	for i, root := range s.roots {
		out.WriteString(s.text[at:root.start])
		for _, path := range changes[i].Dropped {
			if o := find(root, path); o.from != nil && !o.borrowed {
				o.from.dropped = true
			}
		}
		out.WriteString(s.render(root, match(root, changes[i].Value, changes[i].Moves)))
		at = root.end
	}
	out.WriteString(s.text[at:])
	for _, change := range changes {
		for _, value := range change.Append {
			out.WriteString("---" + s.style.eol + newRenderer(s).blockItems(match(nil, value, nil), ""))
		}
	}
	return out.String()
}

// render writes a root twice if need be: the first time shows which comments lost their place.
func (s *source) render(root *item, t *target) string {
	r := newRenderer(s)
	text := r.root(root, t)
	if r.rescueComments(root) {
		text = newRenderer(s).root(root, t)
	}
	return text
}

func verify(text []byte, changes []Change) error {
	var want []*jsontree.Node
	for _, change := range changes {
		want = append(want, change.Value)
	}
	for _, change := range changes {
		want = append(want, change.Append...)
	}
	var got []*yaml.Node
	parser := input.NewParser("the edited text")
	for _, part := range input.Split(text) {
		roots, err := parser.Parse(part)
		if err != nil {
			return fmt.Errorf("the edited text would not parse (%w)", err)
		}
		got = append(got, roots...)
	}
	if len(got) != len(want) {
		return errors.New("the edited text would hold another number of documents")
	}
	for i, root := range got {
		value, err := Value(root)
		if err != nil {
			return fmt.Errorf("the edited text would not parse (%w)", err)
		}
		if differences := jsontree.Diff(want[i], value); len(differences) > 0 {
			return fmt.Errorf("the edited text would hold a wrong value at %s", differences[0].Path)
		}
	}
	return nil
}

// Value returns a node as kubectl reads it.
func Value(n *yaml.Node) (*jsontree.Node, error) {
	data, err := input.NodeJSON(n)
	if err != nil {
		return nil, err
	}
	return jsontree.Parse(data)
}
