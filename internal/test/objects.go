package test

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// parse reads JSON that the engine or this package wrote.
func parse(data []byte) *jsontree.Node {
	n, err := jsontree.Parse(data)
	if err != nil {
		panic(err)
	}
	return n
}

// toTree takes a value that was decoded from JSON, or generated as if it were.
func toTree(value any) *jsontree.Node {
	n, err := jsontree.FromAny(value)
	if err != nil {
		panic(err)
	}
	return n
}

// isValid reports whether the API server would store all of obj.
func isValid(s *crd.Schema, obj map[string]any) bool {
	return schemacheck.Judge(s, runtime.DeepCopyJSON(obj), schemacheck.Update).Takes()
}

// pathSet holds paths, none of them below another.
type pathSet []objpath.Path

func (s *pathSet) add(path objpath.Path) {
	if !slices.ContainsFunc(*s, path.Under) {
		*s = append(slices.DeleteFunc(*s, func(other objpath.Path) bool { return other.Under(path) }), path)
	}
}

func (s pathSet) sorted() []string {
	texts := make([]string, len(s))
	for i, path := range s {
		texts[i] = path.String()
	}
	slices.Sort(texts)
	return texts
}

// toYAML writes documents with their keys in order, so that kubectl reads the same values back.
func toYAML(docs ...*jsontree.Node) string {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, doc := range docs {
		// Neither the nodes nor a Builder can make it fail.
		_ = encoder.Encode(yamlNode(doc))
	}
	return b.String()
}

func yamlNode(n *jsontree.Node) *yaml.Node {
	switch {
	case n.Is(jsontree.String):
		return yamlString(n.Text())
	case !n.IsContainer():
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text()}
	}
	out := &yaml.Node{Kind: yaml.SequenceNode}
	for _, m := range n.Members() {
		if n.Is(jsontree.Object) {
			out.Content = append(out.Content, yamlString(m.Key))
		}
		out.Content = append(out.Content, yamlNode(m.Value))
	}
	if n.Is(jsontree.Object) {
		out.Kind = yaml.MappingNode
	}
	return out
}

func yamlString(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// The encoder knows YAML 1.2, in which on and y are text; and it misplaces a block that starts with white space.
	if input.Plain(text) != text || text == "<<" || strings.TrimLeft(text, " \t\n") != text {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
