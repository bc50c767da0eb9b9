package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Both let a value pass that has the new shape already, which makes them idempotent.
type (
	wrap   struct{ path objpath.Path }
	unwrap struct{ path objpath.Path }
)

func compileWrap(a argument) (action, action, error) {
	path, err := a.path()
	return wrap{path}, unwrap{path}, err
}

func (s wrap) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		if n.Is(jsontree.Array) || n.Is(jsontree.Null) {
			return nil
		}
		if err := r.grow(jsontree.NewArray().Size()); err != nil {
			return err
		}
		element := *n
		replace(n, jsontree.NewArray(&element))
		return nil
	})
}

func (s wrap) effects() []Effect {
	return []Effect{{Action: "wrap", Input: Edits, Output: Reshaped, Path: s.path}}
}

func (s unwrap) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		switch {
		case !n.Is(jsontree.Array):
		case n.Len() == 0:
			n.Tag = gone
		default:
			*n = *n.Members()[0].Value
		}
		return nil
	})
}

func (s unwrap) effects() []Effect {
	return []Effect{{Action: "unwrap", Input: Edits, Output: Reshaped, Path: s.path}}
}

func (wrap) pass(_ Effect, here, below objpath.Path) Passage {
	return Passage{Path: here.Join(every).Join(below...)}
}

func (unwrap) pass(_ Effect, here, below objpath.Path) Passage {
	if len(below) == 0 {
		return Passage{Path: here, Reshaped: true}
	}
	return Passage{Path: here.Join(below[1:]...)}
}

func (s wrap) opposite() action   { return unwrap(s) }
func (s unwrap) opposite() action { return wrap(s) }
