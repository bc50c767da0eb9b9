package engine

import (
	"errors"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// transfer is what move and copy share.
type transfer struct {
	from, to   objpath.Path
	onConflict v1alpha1.Conflict
}

func compileTransfer(a argument, written *v1alpha1.Transfer) (t transfer, err error) {
	if t.from, err = a.field("from").path(); err != nil {
		return t, err
	}
	if t.to, err = a.field("to").path(); err != nil {
		return t, err
	}
	switch t.onConflict = written.OnConflict; t.onConflict {
	case "", v1alpha1.ConflictFail, v1alpha1.ConflictKeep, v1alpha1.ConflictOverwrite:
	default:
		return t, a.field("onConflict").errorf("onConflict is %q, and has to be fail, keep or overwrite", t.onConflict)
	}
	switch {
	case t.from.HasEvery() || t.to.HasEvery():
		return t, a.errorf("from and to cannot hold [*]: give the step an at, such as spec.rules[*], and paths relative to it")
	case slices.Equal(t.from, t.to):
		return t, a.errorf("from and to are the same path")
	}
	return t, nil
}

var errConflict = errors.New("already holds a different value: remove one of the two from the object, or give the step onConflict: keep or overwrite")

// deliver writes value to the destination, which holds held.
func (t transfer) deliver(r *run, self, value, held *jsontree.Node) error {
	switch {
	case held == nil:
	case jsontree.Equal(held, value):
		r.record.absorb(value)
		return nil
	case t.onConflict == v1alpha1.ConflictKeep:
		return nil
	case t.onConflict == v1alpha1.ConflictOverwrite, isEmptyBeside(held, value):
	case isEmptyBeside(value, held):
		r.record.absorb(value)
		return nil
	case r.mode == served:
		return nil // the stash keeps the source
	default:
		return r.fail(t.to, errConflict)
	}
	if err := put(self, t.to, value); err != nil {
		return r.fail(t.to, err)
	}
	return nil
}

// isEmptyBeside reports whether both are objects, and the first has no field. A merge patch that deletes
// a field leaves such an object behind, also where there was none.
func isEmptyBeside(empty, other *jsontree.Node) bool {
	return empty.Is(jsontree.Object) && empty.Len() == 0 && other.Is(jsontree.Object)
}

type move struct{ transfer }

func compileMove(a argument, written *v1alpha1.Transfer) (action, action, error) {
	t, err := compileTransfer(a, written)
	return move{t}, move{transfer{t.to, t.from, t.onConflict}}, err
}

func (s move) apply(r *run, self *jsontree.Node) error {
	value := self.Find(s.from)
	if value == nil {
		return nil
	}
	if err := r.grow(sizeOfPath(s.to)); err != nil {
		return err
	}
	if s.to.Under(s.from) { // into its own child
		inner := *value
		*value = *jsontree.NewObject()
		return put(value, s.to[len(s.from):], &inner)
	}
	last := len(s.from) - 1
	parent, key := self.Find(s.from[:last]), s.from[last].Name
	if len(s.to) == len(s.from) && s.to.Under(s.from[:last]) && parent.Get(s.to[last].Name) == nil {
		parent.Rename(key, s.to[last].Name)
		return nil
	}
	// What the source shares with the destination stays, emptied or not.
	shared := 0
	for shared < len(s.to) && s.from[shared] == s.to[shared] {
		shared++
	}
	detach(self.Find(s.from[:shared]), s.from[shared:])
	held := self.Find(s.to)
	if shared == len(s.to) && held.Len() == 0 { // into its own parent
		held = nil
	}
	return s.deliver(r, self, value, held)
}

// detach deletes the field at path, and the parents below n that this empties.
func detach(n *jsontree.Node, path objpath.Path) {
	if len(path) > 1 {
		next := n.Get(path[0].Name)
		if detach(next, path[1:]); next.Len() > 0 {
			return
		}
	}
	n.Delete(path[0].Name)
}

func (s move) effects() []Effect {
	return []Effect{{Action: "move", Input: Takes, Output: Carried, Path: s.from, To: s.to, OnConflict: s.onConflict}}
}

func (s move) pass(e Effect, here, below objpath.Path) Passage {
	return Passage{Path: slices.Concat(here[:len(e.At)], s.to, below)}
}
