package draft

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// encode writes block style, in which paths need no quotes.
func encode(doc *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(doc), encoder.Close())
	return out.Bytes(), err
}

// fields makes a mapping of keys and values in turn, and leaves out the empty ones.
func fields(texts ...string) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(texts); i += 2 {
		if texts[i+1] != "" {
			with(mapping, texts[i], stringNode(texts[i+1]))
		}
	}
	return mapping
}

func with(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	mapping.Content = append(mapping.Content, stringNode(key), value)
	return mapping
}

func list(elements ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: elements}
}

func stringNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if _, isString := input.Plain(text).(string); !isString || text == "<<" {
		n.Style = yaml.DoubleQuotedStyle // the encoder would leave Off bare
	}
	return n
}

func scalarNode(value *jsontree.Node) *yaml.Node {
	if value.Is(jsontree.String) {
		return stringNode(value.Text())
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Text()}
}
