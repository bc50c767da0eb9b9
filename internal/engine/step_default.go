package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type fillDefault struct {
	path  objpath.Path
	value *jsontree.Node
	cel   *expression
}

func compileDefault(a argument) (action, action, error) {
	path, err := a.field("path").path()
	if err != nil {
		return nil, nil, err
	}
	s := fillDefault{path: path}
	value, cel := a.field("value"), a.field("cel")
	switch {
	case len(path) == 0 || path[len(path)-1].Kind != objpath.Field:
		err = a.errorf("the path of default has to end in the name of a field")
	case (value.node == nil) == (cel.node == nil):
		err = a.errorf("default takes either value or cel")
	case value.node != nil:
		s.value, err = value.literal()
	default:
		s.cel, err = cel.expression()
	}
	return s, nil, err
}

func (s fillDefault) apply(r *run, self *jsontree.Node) error {
	if r.mode == applied {
		return nil
	}
	last := len(s.path) - 1
	var parents []*jsontree.Node
	_ = r.each(self, s.path[:last], func(parent *jsontree.Node) error {
		if parent.Is(jsontree.Object) && parent.Get(s.path[last].Name) == nil {
			parents = append(parents, parent)
		}
		return nil
	})
	if len(parents) == 0 {
		return nil
	}
	value := s.value
	if s.cel != nil {
		var err error
		if value, err = s.cel.value(r, self); err != nil {
			return r.fail(s.path, err)
		}
		r.record.derive(value, s.cel.sources(r, self))
	}
	for _, parent := range parents {
		if err := r.growBy(value, s.path[last:]); err != nil {
			return r.fail(s.path, err)
		}
		parent.Set(s.path[last].Name, value.Clone())
	}
	return nil
}

func (s fillDefault) effects() []Effect {
	return []Effect{{Action: "default", Input: Ignores, Output: Filler, Path: s.path, Value: s.value.Clone(), expression: s.cel}}
}

func (fillDefault) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
