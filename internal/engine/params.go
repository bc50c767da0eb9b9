package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// WithParams returns the documents with values in place of the defaults of spec.params. So whatever is
// made of them, such as a backup or a ConfigMap, has those values too.
func WithParams(docs []input.Document, values map[string]string) ([]input.Document, error) {
	docs, unused := slices.Clone(docs), maps.Clone(values)
	for i, doc := range docs {
		if !IsMigration(doc) {
			continue
		}
		ownKeysWin(doc.Node)
		params := input.Lookup(doc.Node, "spec", "params")
		if params == nil || params.Kind != yaml.MappingNode {
			continue
		}
		for _, p := range pairs(params) {
			text, isGiven := values[p.key.Value]
			if !isGiven {
				continue
			}
			value, err := paramNode(p.value, text)
			if err != nil {
				return nil, Position{doc.File, p.key.Line}.errorf("the parameter %s: %w", p.key.Value, err)
			}
			params = withValue(params, p.key.Value, value)
			docs[i].Node = withValue(doc.Node, "spec", withValue(input.Lookup(doc.Node, "spec"), "params", params))
			delete(unused, p.key.Value)
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("no Migration has %q in spec.params", slices.Sorted(maps.Keys(unused))[0])
	}
	return docs, nil
}

// paramNode reads a value as text if the default is text, and else as JSON of the default's type.
func paramNode(byDefault *yaml.Node, text string) (*yaml.Node, error) {
	data, err := input.NodeJSON(byDefault)
	if err != nil {
		return nil, err
	}
	want, _ := jsontree.Parse(data) // NodeJSON wrote it
	if want.Is(jsontree.String) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: byDefault.Line}, nil
	}
	value, err := jsontree.Parse([]byte(text))
	if err != nil || !want.Is(jsontree.Null) && value.Kind() != want.Kind() {
		return nil, fmt.Errorf("its default is %s, so give it as JSON of that type", want.Kind())
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(value.Bytes(), &doc); err != nil {
		return nil, err
	}
	return doc.Content[0], nil
}

// withValue returns a copy of a mapping, in which one key has another value.
func withValue(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	out := *input.Resolve(mapping)
	entries := pairs(&out)
	out.Content, out.Anchor = nil, ""
	for _, p := range entries {
		if p.key.Value == key {
			p.value = value
		}
		out.Content = append(out.Content, p.key, p.value)
	}
	return &out
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// readParams returns those of a Migration, by name.
func (a argument) readParams() (*jsontree.Node, error) {
	params := jsontree.NewObject()
	if a.node == nil {
		return params, nil
	}
	for _, p := range pairs(a.node) {
		if !identifier.MatchString(p.key.Value) {
			return nil, a.at(p.key).errorf("a parameter's name takes letters, digits and _, and %q has more", p.key.Value)
		}
		value, err := argument{a.compiler, p.value}.literal()
		if err != nil {
			return nil, err
		}
		params.Set(p.key.Value, value)
	}
	return params, nil
}

// checkParams refuses an expression that reads a parameter which its Migration lacks.
func (a argument) checkParams(tree ast.Expr) (err error) {
	var isShadowed bool
	ast.PreOrderVisit(tree, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			loop := e.AsComprehension()
			isShadowed = isShadowed || slices.Contains([]string{loop.IterVar(), loop.IterVar2(), loop.AccuVar()}, "params")
		}
		if operand, name := selection(e); !isShadowed && operand != nil && operand.AsIdent() == "params" && a.params.Get(name) == nil {
			err = a.errorf("CEL reads params.%s, which spec.params does not have; a field is read from self or object", name)
		}
	}))
	return err
}

// ParamsAnnotation, on an object in a dry run, asks the webhook for Kind.Params.
const ParamsAnnotation = "crdshift.dev/params"

// Params returns a word for each Migration with parameters: the digests of its steps and of their values.
func (k *Kind) Params() string {
	if k == nil {
		return ""
	}
	var words []string
	for _, m := range k.Migrations {
		if m.paramsDigest != "" {
			words = append(words, m.Digest+"="+m.paramsDigest)
		}
	}
	return strings.Join(words, " ")
}

// WithOtherParams returns the first Migration that has other values in some text with another program's Params, or nil.
func (k *Kind) WithOtherParams(text string) *Migration {
	if k == nil {
		return nil
	}
	for _, m := range k.Migrations {
		if strings.Contains(text, m.Digest+"=") && !strings.Contains(text, m.Digest+"="+m.paramsDigest) {
			return m
		}
	}
	return nil
}
