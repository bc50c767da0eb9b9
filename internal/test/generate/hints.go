package generate

import (
	"reflect"
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// A Hint names a field that matters to the caller.
type Hint struct {
	Path objpath.Path
	// Values are likely values. Those that the schema does not allow are not used.
	Values []any
	// Only rules out every value but Values.
	Only bool
}

// hintTree holds hints by path. Its methods accept nil, the empty tree.
type hintTree struct {
	fields map[string]*hintTree
	// every holds the hints for each element of a list or value of a map.
	every *hintTree
	// named is whether a hint ends here.
	named  bool
	values []any
	only   []any
}

func newHintTree(hints []Hint) *hintTree {
	root := &hintTree{}
	for _, hint := range hints {
		t := root
		for _, segment := range hint.Path {
			t = t.grow(segment)
		}
		t.named = t != root
		if hint.Only {
			t.only = append(t.only, hint.Values...)
		} else {
			t.values = append(t.values, hint.Values...)
		}
	}
	return root
}

func (t *hintTree) grow(segment objpath.Segment) *hintTree {
	if segment.Kind != objpath.Field {
		if t.every == nil {
			t.every = &hintTree{}
		}
		return t.every
	}
	if t.fields == nil {
		t.fields = map[string]*hintTree{}
	}
	if t.fields[segment.Name] == nil {
		t.fields[segment.Name] = &hintTree{}
	}
	return t.fields[segment.Name]
}

func (t *hintTree) field(name string) *hintTree {
	if t == nil {
		return nil
	}
	if child := t.fields[name]; child != nil {
		return child
	}
	return t.every
}

func (t *hintTree) element() *hintTree {
	if t == nil {
		return nil
	}
	return t.every
}

// A want is the one field that an object must have; path is what is left of the way to it.
type want struct {
	path  objpath.Path
	value any
}

// next returns the segment that leads on to the wanted field.
func (w *want) next() (objpath.Segment, bool) {
	if w == nil || len(w.path) == 0 {
		return objpath.Segment{}, false
	}
	return w.path[0], true
}

func (w *want) rest() *want { return &want{path: w.path[1:], value: w.value} }

// holds reports whether v has a field at path, equal to value unless that is nil.
func holds(v any, path objpath.Path, value any) bool {
	if len(path) == 0 {
		return value == nil || reflect.DeepEqual(v, value)
	}
	switch v := v.(type) {
	case map[string]any:
		for name, child := range v {
			if (path[0].Kind != objpath.Field || path[0].Name == name) && holds(child, path[1:], value) {
				return true
			}
		}
	case []any:
		return path[0].Kind != objpath.Field && slices.ContainsFunc(v, func(child any) bool { return holds(child, path[1:], value) })
	}
	return false
}
