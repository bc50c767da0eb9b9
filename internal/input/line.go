package input

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/objpath"
)

// LineOf returns the line of a path below n, or of as much of the path as n has.
func LineOf(n *yaml.Node, path objpath.Path) int {
	line := n.Line
	for _, segment := range path {
		n = Resolve(n)
		if segment.Kind == objpath.Index && n.Kind == yaml.SequenceNode && segment.Index < len(n.Content) {
			n = n.Content[segment.Index]
			line = n.Line
			continue
		}
		if n.Kind != yaml.MappingNode {
			break
		}
		entries, _ := Entries(n) // they were read once without an error
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == segment.Name })
		if i < 0 {
			break
		}
		n, line = entries[i].Value, entries[i].Key.Line
	}
	return line
}
