package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/files/input"
)

// source is one Migration document. It is decoded here and not by a library,
// because each mistake has to name its line, and each step has to remember its own.
type source struct {
	file  string
	steps map[*v1alpha1.Step]*yaml.Node
}

func (s *source) at(n *yaml.Node) Position { return Position{s.file, n.Line} }

// Decode fills a struct of the API types from a document, as strictly as a Migration is read. name is for messages.
func Decode(doc input.Document, name string, out any) error {
	s := source{file: doc.File}
	if err := s.checkSyntax(input.Resolve(doc.Node)); err != nil {
		return err
	}
	return s.decode(doc.Node, name, reflect.ValueOf(out).Elem())
}

// decode fills a value of the API types from n, strictly. name is n's key.
func (s *source) decode(n *yaml.Node, name string, out reflect.Value) error {
	n = input.Resolve(n)
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	switch out.Kind() {
	case reflect.String:
		if n.Kind != yaml.ScalarNode {
			return s.at(n).errorf("%s takes one piece of text, not %s; put text that starts with a bracket or a brace in quotes", name, shape(n))
		}
		isCoreGroup := name == "group" && n.Tag == "!!str"
		if n.Value == "" && !isCoreGroup || n.Tag == "!!null" && n.Value != "null" {
			return s.at(n).errorf("%s is empty", name)
		}
		out.SetString(n.Value)
	case reflect.Bool:
		if n.Tag != "!!bool" {
			return s.at(n).errorf("%s takes true or false, not %s", name, shape(n))
		}
		out.SetBool(strings.EqualFold(n.Value, "true"))
	case reflect.Int:
		number, err := strconv.ParseInt(n.Value, 10, 64)
		if err != nil {
			return s.at(n).errorf("%s takes a whole number, not %s", name, shape(n))
		}
		out.SetInt(number)
	case reflect.Slice:
		return s.decodeList(n, name, out)
	case reflect.Map:
		return s.decodeMap(n, name, out)
	case reflect.Struct:
		return s.decodeStruct(n, name, out)
	default: // A JSON value, which its step reads from the node.
	}
	return nil
}

func (s *source) decodeList(n *yaml.Node, name string, out reflect.Value) error {
	if n.Kind != yaml.SequenceNode && n.Tag != "!!null" {
		return s.at(n).errorf("%s takes a list, not %s", name, shape(n))
	}
	out.Set(reflect.MakeSlice(out.Type(), len(n.Content), len(n.Content)))
	noun := "a step"
	if out.Type().Elem() != reflect.TypeFor[v1alpha1.Step]() {
		noun = "an entry of " + name
	}
	for i, element := range n.Content {
		if err := s.decode(element, noun, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) decodeMap(n *yaml.Node, name string, out reflect.Value) error {
	if n.Kind != yaml.MappingNode && n.Tag != "!!null" {
		return s.at(n).errorf("%s takes keys and values, not %s", name, shape(n))
	}
	out.Set(reflect.MakeMap(out.Type()))
	if name == "labels" || name == "annotations" {
		return nil
	}
	for _, p := range pairs(n) {
		value := reflect.New(out.Type().Elem()).Elem()
		if err := s.decode(p.value, p.key.Value, value); err != nil {
			return err
		}
		out.SetMapIndex(reflect.ValueOf(p.key.Value), value)
	}
	return nil
}

func (s *source) decodeStruct(n *yaml.Node, name string, out reflect.Value) error {
	var keys, required []string
	for i := range out.NumField() {
		key, options, _ := strings.Cut(out.Type().Field(i).Tag.Get("json"), ",")
		if keys = append(keys, key); options == "" {
			required = append(required, key)
		}
	}
	if n.Kind != yaml.MappingNode {
		return s.at(n).errorf("%s takes keys and values (%s), not %s", name, strings.Join(keys, ", "), shape(n))
	}
	noun := "key"
	if step, ok := out.Addr().Interface().(*v1alpha1.Step); ok {
		s.steps[step], noun = n, "step or key"
	}
	for _, p := range pairs(n) {
		i := slices.Index(keys, p.key.Value)
		if i < 0 {
			return s.at(p.key).errorf("unknown %s %q in %s; %s", noun, p.key.Value, name, suggest(p.key.Value, keys))
		}
		if err := s.decode(p.value, p.key.Value, out.Field(i)); err != nil {
			return err
		}
	}
	for _, key := range required {
		if child(n, key) == nil {
			return s.at(n).errorf("%s needs the key %q", name, key)
		}
	}
	return nil
}

// checkSyntax refuses YAML that would be read otherwise than it looks.
func (s *source) checkSyntax(n *yaml.Node) error {
	if n.Style&yaml.TaggedStyle != 0 {
		return s.at(n).errorf("YAML reads %q as a tag: put an expression that starts with ! in quotes", n.Tag)
	}
	if n.Kind == yaml.MappingNode {
		_, err := input.WrittenEntries(n)
		if bad, ok := errors.AsType[*input.Error](err); ok {
			return Position{s.file, bad.Line}.errorf("%s", bad.Cause)
		}
	}
	seen := map[string]bool{}
	for i, c := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if c = input.Resolve(c); c.Kind != yaml.ScalarNode {
				return s.at(c).errorf("a key has to be text: put one that starts with a bracket in quotes")
			}
			if seen[c.Value] {
				return s.at(c).errorf("the key %q stands twice; each step starts with its own dash", c.Value)
			}
			seen[c.Value] = true
		}
		if err := s.checkSyntax(c); err != nil {
			return err
		}
	}
	return nil
}

func shape(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "keys and values"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Tag == "!!null":
		return "nothing"
	}
	return fmt.Sprintf("%.40q", n.Value)
}

// Words that people try for a step, and the step that does it.
var synonyms = map[string]string{"rename": "move", "delete": "remove", "drop": "remove", "if": "when", "convert": "cast", "invert": "negate", "not": "negate"}

func suggest(word string, known []string) string {
	for _, k := range known {
		if synonyms[word] == k || oneEditApart(strings.ToLower(word), strings.ToLower(k)) {
			return fmt.Sprintf("did you mean %q?", k)
		}
	}
	return "expected one of " + strings.Join(known, ", ")
}

func oneEditApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
