package engine

import (
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Call is a registered Go function and its inverse, which may be nil. Each
// changes the match of its step in place.
type Call struct {
	Forward, Backward func(self map[string]any) error
}

type call struct {
	name     string
	function func(map[string]any) error
}

func compileCall(a argument, name string) (action, action, error) {
	c := a.options.Funcs[name]
	switch {
	case c.Forward == nil:
		return nil, nil, a.errorf("no Go function is registered as %q: call works in a program that loads its Migrations with conversion.WithFunc", name)
	case c.Backward == nil:
		return call{name, c.Forward}, nil, nil
	}
	return call{name, c.Forward}, call{name, c.Backward}, nil
}

func (s call) apply(r *run, self *jsontree.Node) (err error) {
	if self.Is(jsontree.Null) {
		return nil
	}
	if !self.Is(jsontree.Object) {
		return fmt.Errorf("is %s, and a Go function takes an object", self.Kind())
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", s.name, cause)
		}
	}()
	value := self.Map()
	if err := s.function(value); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	result, err := jsontree.FromAny(value)
	if err != nil {
		return fmt.Errorf("%s wrote a value that is not JSON: %w", s.name, err)
	}
	if self == r.root && !jsontree.Equal(identity(self), identity(result)) {
		return errors.New(s.name + " changed apiVersion, kind, or metadata other than labels and annotations")
	}
	if err := r.grow(result.Size()); err != nil {
		return err
	}
	*self = *graft(self, result)
	return nil
}

// identity returns the parts of an object that no step may change.
func identity(object *jsontree.Node) *jsontree.Node {
	parts := jsontree.NewObject()
	for _, m := range object.Get("metadata").Members() {
		if m.Key != "labels" && m.Key != "annotations" {
			parts.Set("metadata."+m.Key, m.Value)
		}
	}
	parts.Set("apiVersion", object.Get("apiVersion"))
	parts.Set("kind", object.Get("kind"))
	return parts
}

func (s call) effects() []Effect {
	return []Effect{{Action: "call", Input: Edits, Output: Opaque, Text: s.name}}
}

func (call) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
