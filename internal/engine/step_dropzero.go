package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type dropZero struct{ path objpath.Path }

func compileDropZero(a argument) (action, action, error) {
	path, err := a.path()
	return dropZero{path}, nil, err
}

func (s dropZero) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		if n.IsZero() {
			n.Tag = gone
		}
		return nil
	})
}

func (s dropZero) effects() []Effect {
	return []Effect{{Action: "dropZero", Input: Thins, Output: Nothing, Path: s.path}}
}

func (dropZero) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
