// Package input reads YAML and JSON files as people save them, and gives their
// documents the meaning that kubectl gives them.
package input

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one object in a file: a YAML document, a JSON value or an item of a List.
type Document struct {
	File string
	Line int
	// APIVersion and Kind are empty where the document has none.
	APIVersion, Kind string
	// Node is a mapping. Its lines count from the top of the file.
	Node *yaml.Node

	// packed is nil unless ParsePacked or ParseObjects has made it.
	packed *packed
}

// JSON returns the document as kubectl reads it, with its keys in their order.
func (d Document) JSON() ([]byte, error) {
	if d.packed != nil {
		return d.packed.json, nil
	}
	data, err := NodeJSON(d.Node)
	return data, inFile(d.File, err)
}

// Parse returns the documents of one file. It flattens Lists, and skips
// documents that are empty or are not mappings.
func Parse(name string, data []byte) ([]Document, error) {
	return parseFile(name, data, (*Parser).Documents)
}

func parseFile(name string, data []byte, documents func(*Parser, Part) ([]Document, error)) ([]Document, error) {
	name = originOf(name, data)
	text, _, err := Decode(name, data)
	if err != nil {
		return nil, err
	}
	var docs []Document
	parser := NewParser(name)
	for _, part := range Split(text) {
		found, err := documents(parser, part)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// Documents returns those of one part.
func (p *Parser) Documents(part Part) (docs []Document, _ error) {
	roots, err := p.Parse(part)
	for _, root := range roots {
		docs = append(docs, Documents(p.name, root)...)
	}
	return docs, err
}

// Collect returns what take makes of each document of a part. It does not hold all of a long List at once.
func Collect[T any](p *Parser, part Part, take func(Document) (T, error)) ([]T, error) {
	var all []T
	add := func(docs []Document) error {
		for _, doc := range docs {
			value, err := take(doc)
			if err != nil {
				return err
			}
			all = append(all, value)
		}
		return nil
	}
	isDone := p.InBatches(FindList(part), func(_ Batch, root *yaml.Node) bool { return add(Documents(p.name, root)) == nil })
	if isDone {
		return all, nil
	}
	all = nil
	docs, err := p.Documents(part)
	if err == nil {
		err = add(docs)
	}
	return all, err
}

// Documents returns the objects that a root holds: itself, or the items of a List.
func Documents(file string, root *yaml.Node) []Document {
	root = Resolve(root)
	if root.Kind != yaml.MappingNode {
		return nil
	}
	items := ListItems(root)
	if items == nil {
		return []Document{{File: file, Line: root.Line, APIVersion: Text(root, "apiVersion"), Kind: Text(root, "kind"), Node: root}}
	}
	var docs []Document
	for _, item := range items.Content {
		docs = append(docs, Documents(file, Typed(root, item))...)
	}
	return docs
}

// Typed returns an item with the apiVersion and the kind of its list, if it has neither, as kubectl does. Else it returns the item itself.
func Typed(list, item *yaml.Node) *yaml.Node {
	kind, mapping := strings.TrimSuffix(Text(list, "kind"), "List"), Resolve(item)
	if kind == "" || mapping.Kind != yaml.MappingNode || Lookup(item, "apiVersion") != nil || Lookup(item, "kind") != nil {
		return item
	}
	typed := *mapping
	typed.Content = nil
	for _, text := range []string{"apiVersion", Text(list, "apiVersion"), "kind", kind} {
		typed.Content = append(typed.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: mapping.Line, Column: mapping.Column})
	}
	typed.Content = append(typed.Content, mapping.Content...)
	return &typed
}

// ListItems returns the node that holds the items of a List, and nil for any other document.
func ListItems(root *yaml.Node) *yaml.Node {
	if items := Lookup(root, "items"); items != nil && items.Kind != yaml.MappingNode && strings.HasSuffix(Text(root, "kind"), "List") {
		return items
	}
	return nil
}

// Error is a fault at a place in a file.
type Error struct {
	File  string // empty where only the node was known
	Line  int    // 0 where the fault is the whole file's
	Cause string
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
	case e.Line == 0:
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &Error{Line: n.Line, Cause: fmt.Sprintf(format, args...)}
}

// inFile adds the file's name to an error of errorAt.
func inFile(name string, err error) error {
	var placed *Error
	if errors.As(err, &placed) {
		placed.File = name
	}
	return err
}
