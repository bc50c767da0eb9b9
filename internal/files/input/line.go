package input

import (
	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Lines finds the lines of paths below a node. It reads each mapping once, however many are asked for.
type Lines struct {
	root   *yaml.Node
	fields map[*yaml.Node]map[string]Entry
}

// NewLines returns the Lines of a node.
func NewLines(root *yaml.Node) *Lines { return &Lines{root, map[*yaml.Node]map[string]Entry{}} }

// Of returns the line of a path, or of as much of the path as the node has.
func (l *Lines) Of(path objpath.Path) int {
	n, line := l.root, l.root.Line
	for _, segment := range path {
		n = Resolve(n)
		if segment.Kind == objpath.Index && n.Kind == yaml.SequenceNode && segment.Index < len(n.Content) {
			n = n.Content[segment.Index]
			line = n.Line
			continue
		}
		entry, found := l.fieldsOf(n)[segment.Name]
		if !found {
			break
		}
		n, line = entry.Value, entry.Key.Line
	}
	return line
}

func (l *Lines) fieldsOf(n *yaml.Node) map[string]Entry {
	if n.Kind == yaml.MappingNode && l.fields[n] == nil {
		entries, _ := Entries(n) // they were read once without an error
		l.fields[n] = make(map[string]Entry, len(entries))
		for _, e := range entries {
			l.fields[n][e.Name] = e
		}
	}
	return l.fields[n]
}
