package expansion

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// sign tells an old shape by the values at a path. No object in the new shape shows one.
type sign struct {
	path objpath.Path
	// test is CEL, with subject in place of the value.
	test string
}

const (
	// subject is no character of CEL, nor of a quoted string.
	subject   = "\x00"
	isPresent = "true"
)

func (v *version) addSign(path objpath.Path, test string) {
	if !slices.ContainsFunc(v.signs, func(s sign) bool { return slices.Equal(s.path, path) && s.test == test }) {
		v.signs = append(v.signs, sign{path, test})
	}
}

var celTypes = map[string][]string{
	"string": {"string"}, "integer": {"int"}, "number": {"int", "double"}, "boolean": {"bool"},
	"array": {"list"}, "object": {"map"}, intOrString: {"int", "string"},
}

func hasOtherType(own string) string {
	test := subject + " != null"
	for _, name := range celTypes[own] {
		test += " && type(" + subject + ") != " + name
	}
	return test
}

func hasOtherKeys(own []string) string {
	return fmt.Sprintf("type(%s) == map && %[1]s.exists(key, !(key in [%s]))", subject, strings.Join(quoted(own), ", "))
}

func lacks(name string) string {
	return fmt.Sprintf("type(%s) == map && !(%s in %[1]s)", subject, strconv.Quote(name))
}

// isAmong compares by text, as the map step does.
func isAmong(texts []string) string {
	return fmt.Sprintf("(type(%s) == string || type(%[1]s) == int || type(%[1]s) == bool) && string(%[1]s) in [%s]", subject, strings.Join(quoted(texts), ", "))
}

func quoted(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, strconv.Quote(text))
	}
	return all
}

// findOldValues adds the signs that need no change of the schema, since validation comes after the webhook.
func (v *version) findOldValues() {
	walk(nil, v.target, func(path objpath.Path, node *props) bool {
		for _, name := range node.Required {
			if field := path.Join(objpath.Key(name)); node.Properties[name].Default == nil && v.isMadeUp(field) {
				v.addSign(path, lacks(name))
			}
		}
		if len(node.Enum) > 0 && v.changesInPlace(path) {
			v.addSign(path, fmt.Sprintf("%s != null && !(%s)", subject, isAmong(enumOf(node))))
		}
		return true
	})
	for i, e := range v.steps {
		for _, path := range v.inputs[i] {
			node, kept := v.schema.At(path)
			hasEnum := node != nil && node.ValueValidation != nil && len(node.ValueValidation.Enum) > 0
			old := slices.DeleteFunc(slices.Sorted(maps.Keys(e.Table)), func(text string) bool { return e.Table[text].Text() == text })
			if kept && !hasEnum && len(old) > 0 {
				v.addSign(path, isAmong(old))
			}
		}
	}
}

func enumOf(node *props) (texts []string) {
	for _, raw := range node.Enum {
		if value, err := jsontree.Parse(raw.Raw); err == nil {
			texts = append(texts, value.Text())
		}
	}
	return texts
}

// isMadeUp reports whether a step may fill a field although no old one is there.
func (v *version) isMadeUp(field objpath.Path) bool {
	for i, e := range v.steps {
		if computes(e) || e.Input == engine.Copies || e.Output == engine.Opaque {
			if fate := v.steps[i+1:].Trace(e.Writes()[0]); !fate.Removed && field.Overlaps(fate.Path) {
				return true
			}
		}
	}
	return false
}

// changesInPlace reports whether a step may change or drop the value at a path of the old shape.
func (v *version) changesInPlace(path objpath.Path) bool {
	for i, e := range v.steps {
		if e.Alters() && slices.ContainsFunc(v.inputs[i], path.Under) {
			return true
		}
	}
	return false
}

// noteUnseen names the steps whose old values look like new ones.
func (v *version) noteUnseen() {
	for i, e := range v.steps {
		if e.Input != engine.Thins && !e.Obscures() || e.Deletes() {
			continue
		}
		paths := slices.Concat(v.inputs[i], fieldsAmong(e, e.Reads))
		isSeen := slices.ContainsFunc(v.signs, func(s sign) bool { return slices.ContainsFunc(paths, s.path.Overlaps) })
		if !isSeen && len(v.inputs[i]) > 0 && crd.NodeAt(v.target, e.Path) != nil {
			v.notes = append(v.notes, fmt.Sprintf("no field or type shows that a write needs the %s at %s, so that runs only for writes that are old in some other way", e.Action, e.Position))
		}
	}
}

// condition returns the CEL that holds if the value of an expression shows any sign. It cannot fail,
// whatever that value is: a failure would refuse the write.
func condition(value string, depth int, signs []sign) string {
	var tests []string
	var order []objpath.Segment
	below := map[objpath.Segment][]sign{}
	for _, s := range signs {
		switch {
		case len(s.path) == 0 && s.test == isPresent:
			return isPresent
		case len(s.path) == 0:
			tests = append(tests, strings.ReplaceAll(s.test, subject, value))
			continue
		case below[s.path[0]] == nil:
			order = append(order, s.path[0])
		}
		below[s.path[0]] = append(below[s.path[0]], sign{s.path[1:], s.test})
	}
	var fields []string
	for _, segment := range order {
		if segment.Kind == objpath.Field {
			key := strconv.Quote(segment.Name)
			test := fmt.Sprintf("%s in %s && (%s)", key, value, condition(value+"["+key+"]", depth, below[segment]))
			fields = append(fields, strings.TrimSuffix(test, " && (true)"))
			continue
		}
		each := fmt.Sprint("e", depth)
		tests = append(tests, fmt.Sprintf("(type(%s) == list || type(%[1]s) == map) && %[1]s.exists(%s, [type(%[1]s) == list ? %[2]s : %[1]s[%[2]s]].exists(%[2]sv, %s))",
			value, each, condition("dyn("+each+"v)", depth+1, below[segment])))
	}
	if len(fields) > 0 {
		tests = append(tests, fmt.Sprintf("type(%s) == map && (%s)", value, strings.Join(fields, " || ")))
	}
	return strings.Join(tests, " || ")
}
