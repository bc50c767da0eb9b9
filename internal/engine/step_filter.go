package engine

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type filter struct {
	path objpath.Path
	keep *expression
}

func compileFilter(a argument) (action, action, error) {
	path, err := a.field("path").path()
	if err != nil {
		return nil, nil, err
	}
	keep, err := a.field("keep").condition()
	return filter{path, keep}, nil, err
}

func (s filter) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		if n.Is(jsontree.Null) {
			return nil
		}
		if !n.Is(jsontree.Array) {
			return fmt.Errorf("is %s, not a list", n.Kind())
		}
		kept := make([]jsontree.Member, 0, n.Len())
		for i, m := range n.Members() {
			keep, err := s.keep.holds(r, m.Value)
			if err != nil {
				return r.fail(objpath.Path{objpath.At(i)}, err)
			}
			if keep {
				kept = append(kept, m)
			}
		}
		n.SetMembers(kept)
		return nil
	})
}

func (s filter) effects() []Effect {
	element := s.path.Join(objpath.Segment{Kind: objpath.Every})
	return []Effect{{Action: "filter", Input: Thins, Output: Nothing, Path: s.path, expression: s.keep, self: element}}
}

func (filter) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
