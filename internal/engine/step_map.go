package engine

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type mapValues struct {
	path  objpath.Path
	table map[string]*jsontree.Node
	// invalid is why a reverse table cannot be used. Load reports it if it would be.
	invalid error
}

func compileMap(a argument) (action, action, error) {
	path, err := a.field("path").path()
	if err != nil {
		return nil, nil, err
	}
	forward := mapValues{path: path, table: map[string]*jsontree.Node{}}
	inverse := mapValues{path: path, table: map[string]*jsontree.Node{}}
	for _, p := range pairs(a.field("values").node) {
		to, err := argument{a.compiler, p.value}.literal()
		if err != nil {
			return nil, nil, err
		}
		if to.IsContainer() {
			return nil, nil, a.at(p.value).errorf("map replaces scalars with scalars, and this is %s: use set", to.Kind())
		}
		// A key is matched by its text. Going back it also needs a type, which it
		// has only where that is how JSON would spell it.
		from, err := jsontree.Parse([]byte(p.key.Value))
		if err != nil || p.key.Style != 0 {
			from = jsontree.NewString(p.key.Value)
		}
		if other, ok := inverse.table[to.Text()]; ok {
			inverse.invalid = fmt.Errorf("map turns both %q and %q into %q, so it has no inverse: add only: forward", other.Text(), from.Text(), to.Text())
		}
		forward.table[from.Text()], inverse.table[to.Text()] = to, from
	}
	if len(forward.table) == 0 {
		return nil, nil, a.errorf("map has no values")
	}
	return forward, inverse, nil
}

func (s mapValues) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		to, ok := s.table[n.Text()]
		if !ok || n.IsContainer() {
			return nil
		}
		if err := r.grow(to.Size()); err != nil {
			return err
		}
		replace(n, to)
		return nil
	})
}

func (s mapValues) effects() []Effect {
	return []Effect{{Action: "map", Input: Edits, Output: Translated, Path: s.path, Table: s.table, invalid: s.invalid}}
}

func (mapValues) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
