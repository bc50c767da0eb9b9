package input

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// NodeJSON returns a node as kubectl reads it, with its keys in their order.
// The node has to come from this package, whose limits bound the result.
func NodeJSON(n *yaml.Node) ([]byte, error) { return appendNode(nil, n) }

func appendNode(out []byte, n *yaml.Node) ([]byte, error) {
	var err error
	switch n.Kind {
	case yaml.AliasNode:
		return appendNode(out, n.Alias)
	case yaml.DocumentNode:
		return appendNode(out, n.Content[0])
	case yaml.MappingNode:
		return appendMapping(out, n)
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range n.Content {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendNode(out, item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	value, err := Scalar(n)
	if err != nil {
		return nil, err
	}
	if text, isText := value.(string); isText {
		return jsontree.AppendReadableString(out, text), nil
	}
	literal, err := json.Marshal(value)
	if err != nil {
		return nil, errorAt(n, "JSON has no number %s: quote it", n.Value)
	}
	return append(out, literal...), nil
}

func appendMapping(out []byte, n *yaml.Node) ([]byte, error) {
	entries, err := Entries(n)
	if err != nil {
		return nil, err
	}
	out = append(out, '{')
	for i, e := range entries {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(jsontree.AppendReadableString(out, e.Name), ':')
		if out, err = appendNode(out, e.Value); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}
