package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type remove struct{ path objpath.Path }

// add does nothing. It is there to be seen by the checks of coverage.
type add struct{ path objpath.Path }

func compileRemove(a argument) (action, action, error) {
	path, err := a.path()
	return remove{path}, add{path}, err
}

func (s remove) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		n.Tag = gone
		return nil
	})
}

func (s remove) effects() []Effect {
	return []Effect{{Action: "remove", Input: Drops, Output: Nothing, Path: s.path}}
}

func (remove) pass(_ Effect, here, below objpath.Path) Passage {
	return Passage{Path: here.Join(below...), Removed: true}
}

func (add) apply(*run, *jsontree.Node) error { return nil }

func (s add) effects() []Effect {
	return []Effect{{Action: "add", Input: Ignores, Output: Declared, Path: s.path}}
}

func (add) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
