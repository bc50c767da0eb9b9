package engine

import (
	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type copyValue struct{ transfer }

func compileCopy(a argument, written *v1alpha1.Transfer) (action, action, error) {
	t, err := compileTransfer(a, written)
	return copyValue{t}, nil, err
}

func (s copyValue) apply(r *run, self *jsontree.Node) error {
	value := self.Find(s.from)
	if value == nil {
		return nil
	}
	if err := r.growBy(value, s.to); err != nil {
		return r.fail(s.to, err)
	}
	return s.deliver(r, self, value.Clone(), self.Find(s.to))
}

func (s copyValue) effects() []Effect {
	return []Effect{{Action: "copy", Input: Copies, Output: Carried, Path: s.from, To: s.to, OnConflict: s.onConflict}}
}

func (copyValue) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
