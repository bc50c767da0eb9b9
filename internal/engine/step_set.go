package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type set []assignment

type assignment struct {
	path objpath.Path
	// fixed is where the part of path after its last [*] starts. That part is created.
	fixed int
	cel   *expression
}

func compileSet(a argument) (action, action, error) {
	var s set
	for _, p := range pairs(a.node) {
		path, err := argument{a.compiler, p.key}.path()
		if err != nil {
			return nil, nil, err
		}
		cel, err := argument{a.compiler, p.value}.expression()
		if err != nil {
			return nil, nil, err
		}
		fixed := len(path)
		for fixed > 0 && path[fixed-1].Kind == objpath.Field {
			fixed--
		}
		s = append(s, assignment{path, fixed, cel})
	}
	if len(s) == 0 {
		return nil, nil, a.errorf("set has no paths")
	}
	return s, nil, nil
}

func (s set) apply(r *run, self *jsontree.Node) error {
	values, sources := make([]*jsontree.Node, len(s)), make([][]int32, len(s))
	var pending jsontree.Size
	for i, a := range s {
		var err error
		if values[i], err = a.cel.value(r, self); err != nil {
			return r.fail(a.path, err)
		}
		pending = pending.Plus(values[i].Size())
		if pending.Exceeds(maxSize) {
			return r.fail(a.path, errOutgrown)
		}
		sources[i] = a.cel.sources(r, self)
	}
	for i, a := range s {
		if err := a.write(r, self, values[i], sources[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a assignment) write(r *run, self, value *jsontree.Node, sources []int32) error {
	if value == nil {
		return remove{a.path}.apply(r, self)
	}
	rest := a.path[a.fixed:]
	return r.each(self, a.path[:a.fixed], func(parent *jsontree.Node) error {
		if err := r.growBy(value, rest); err != nil {
			return r.fail(rest, err)
		}
		written := value
		if a.fixed > 0 {
			written = value.Clone()
		}
		written = graft(parent.Find(rest), written)
		r.record.derive(written, sources)
		if err := put(parent, rest, written); err != nil {
			return r.fail(rest, err)
		}
		return nil
	})
}

func (s set) effects() []Effect {
	effects := make([]Effect, len(s))
	for i, a := range s {
		effects[i] = Effect{Action: "set", Input: Replaces, Output: Computed, Path: a.path, expression: a.cel}
	}
	return effects
}

func (set) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
