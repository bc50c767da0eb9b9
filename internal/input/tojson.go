package input

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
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
		return AppendString(out, text), nil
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
		out = append(AppendString(out, e.Name), ':')
		if out, err = appendNode(out, e.Value); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// AppendString appends text as a JSON string, escaping only what JSON demands.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r < 0x10:
			out = strconv.AppendInt(append(out, `\u000`...), int64(r), 16)
		case r < 0x20:
			out = strconv.AppendInt(append(out, `\u00`...), int64(r), 16)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
