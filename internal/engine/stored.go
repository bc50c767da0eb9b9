package engine

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
)

// A Migration reads keys, paths and expressions as they are spelled. JSON cannot always say that: it makes
// "true" of the key on, and 1 of the expression 1.0, and does not tell the key 1 from the key "1".

// Standalone returns a Migration's text, to be read apart from its file: JSON where that means the same, and else YAML.
func Standalone(doc input.Document) ([]byte, error) {
	if dependsOnSpelling(doc.Node) {
		return yaml.Marshal(resolved(doc.Node))
	}
	return doc.JSON()
}

func dependsOnSpelling(n *yaml.Node) bool {
	switch n = input.Resolve(n); n.Kind {
	case yaml.MappingNode:
		return slices.ContainsFunc(pairs(n), func(p pair) bool { return !isText(p.key) || dependsOnSpelling(p.value) })
	case yaml.ScalarNode:
		text, _ := input.NodeJSON(n) // without one, it depends on that too
		return !isText(n) && n.Tag != "!!null" && string(text) != n.Value
	}
	return slices.ContainsFunc(n.Content, dependsOnSpelling)
}

func isText(scalar *yaml.Node) bool {
	value, _ := input.Scalar(scalar) // checkSyntax refuses the tags that can fail
	_, ok := value.(string)
	return ok
}

// resolved returns a copy with no alias, merge or comment. Its text is quoted, and all else is spelled as it was.
func resolved(n *yaml.Node) *yaml.Node {
	n = input.Resolve(n)
	out := &yaml.Node{Kind: n.Kind, Value: n.Value}
	switch {
	case n.Kind == yaml.MappingNode:
		for _, p := range pairs(n) {
			out.Content = append(out.Content, resolved(p.key), resolved(p.value))
		}
	case n.Kind == yaml.SequenceNode:
		for _, element := range n.Content {
			out.Content = append(out.Content, resolved(element))
		}
	case isText(n):
		out.Style = yaml.DoubleQuotedStyle
	}
	return out
}

// stored returns a Migration as a backup holds it: its JSON, or a string with its YAML.
func stored(doc input.Document) (json.RawMessage, error) {
	text, err := Standalone(doc)
	if err != nil || json.Valid(text) {
		return text, err
	}
	return json.Marshal(string(text))
}

// ParseStored reads those of [Set.Documents]. file says where they are from.
func ParseStored(file string, documents []json.RawMessage) (docs []input.Document, _ error) {
	for _, text := range documents {
		var inner string
		if json.Unmarshal(text, &inner) == nil {
			text = []byte(inner)
		}
		parsed, err := input.Parse(file, text)
		if err != nil {
			return nil, err
		}
		docs = append(docs, parsed...)
	}
	return docs, nil
}

// Reload compiles them.
func Reload(file string, documents []json.RawMessage) (*Set, error) {
	docs, err := ParseStored(file, documents)
	if err != nil {
		return nil, err
	}
	return Load(docs, LoadOptions{})
}
