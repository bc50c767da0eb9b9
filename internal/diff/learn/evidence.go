// Package learn drafts the steps that some examples of a conversion show.
//
// match.go finds where each field's values land, and value.go what becomes of them. moves.go makes steps of
// that. rest.go runs the draft on the examples, and asks about all that still differs.
package learn

import (
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// Examples are those between two versions.
type Examples struct{ Forward, Backward []ownwebhook.Example }

// Shape tells what a schema says of a path.
type Shape struct {
	IsMap, Declares func(objpath.Path) bool
}

// place is where one value of a field stands: in which example, and in which elements on the way.
type place struct {
	example    int
	isBackward bool
	elements   string
}

// field is all the values that the examples have at one path of one version. Zero values say nothing.
type field struct {
	path   objpath.Path
	values map[place]*jsontree.Node
	// booleans holds false too.
	booleans map[place]bool
}

// side is the fields of one version, by path.
type side map[string]*field

func (s side) sorted() (fields []*field) {
	for _, path := range slices.Sorted(maps.Keys(s)) {
		fields = append(fields, s[path])
	}
	return fields
}

var every = objpath.Segment{Kind: objpath.Every}

func (s side) add(object *jsontree.Node, at place, shape Shape) {
	for _, m := range object.Members() {
		if m.Key != "apiVersion" && m.Key != "kind" && m.Key != "metadata" {
			s.addBelow(objpath.Of(m.Key), m.Value, at, shape)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		for _, m := range object.Get("metadata", key).Members() {
			if m.Key != engine.StashAnnotation {
				s.addBelow(objpath.Of("metadata", key, m.Key), m.Value, at, shape)
			}
		}
	}
}

func (s side) addBelow(path objpath.Path, value *jsontree.Node, at place, shape Shape) {
	if !value.IsContainer() {
		s.addValue(path, value, at)
		return
	}
	hasElements := value.Is(jsontree.Array) || shape.IsMap(path)
	for i, m := range value.Members() {
		segment, inner := value.Segment(i), at
		if hasElements {
			segment, inner.elements = every, fmt.Sprintf("%s%q%d", at.elements, segment.Name, segment.Index)
		}
		s.addBelow(path.Join(segment), m.Value, inner, shape)
	}
}

func (s side) addValue(path objpath.Path, value *jsontree.Node, at place) {
	isZero := value.IsZero() || value.Is(jsontree.Null)
	if isZero && !value.Is(jsontree.Bool) {
		return
	}
	f := s[path.String()]
	if f == nil {
		f = &field{path: path, values: map[place]*jsontree.Node{}, booleans: map[place]bool{}}
		s[path.String()] = f
	}
	if value.Is(jsontree.Bool) {
		f.booleans[at] = !isZero
	}
	if !isZero {
		f.values[at] = value
	}
}

// Evidence is what the examples hold, field by field.
type Evidence struct {
	old, next side
	oldShape  Shape
}

// NewEvidence reads examples.
func NewEvidence(examples Examples, old, next Shape) *Evidence {
	e := &Evidence{old: side{}, next: side{}, oldShape: old}
	for i, example := range examples.Forward {
		e.old.add(example.In, place{example: i}, old)
		e.next.add(example.Out, place{example: i}, next)
	}
	for i, example := range examples.Backward {
		e.next.add(example.In, place{example: i, isBackward: true}, next)
		e.old.add(example.Out, place{example: i, isBackward: true}, old)
	}
	return e
}

// Shows reports whether an example has a value at or below an old path.
func (e *Evidence) Shows(path objpath.Path) bool {
	for _, f := range e.old {
		if f.path.Under(path) && len(f.values) > 0 {
			return true
		}
	}
	return false
}
