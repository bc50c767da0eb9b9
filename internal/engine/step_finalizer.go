package engine

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// FinalizersPath is the Path of a finalizer step's Effect. No other step may write there.
var FinalizersPath = objpath.Of("metadata", "finalizers")

// finalizer renames a finalizer, or drops it if to is empty.
type finalizer struct{ from, to string }

func compileFinalizer(a argument, written *v1alpha1.Finalizer) (action, action, error) {
	s := finalizer{written.From, written.To}
	switch {
	case s.from == s.to:
		return nil, nil, a.errorf("from and to are the same finalizer")
	case s.to == "":
		return s, nil, nil
	case len(validation.IsQualifiedName(s.to)) > 0:
		return nil, nil, a.field("to").errorf("%q is not a name for a finalizer, such as example.com/cleanup", s.to)
	}
	return s, finalizer{s.to, s.from}, nil
}

var errTerminating = errors.New("the object is being deleted, and the API server lets it gain no finalizer: let the old operator finish deleting it first")

func (s finalizer) apply(r *run, self *jsontree.Node) error {
	list := self.Find(FinalizersPath)
	named := func(name string) func(jsontree.Member) bool {
		return func(m jsontree.Member) bool { return m.Value.Text() == name }
	}
	i := slices.IndexFunc(list.Members(), named(s.from))
	if i < 0 || r.keepsFinalizers {
		return nil
	}
	if s.to != "" && !slices.ContainsFunc(list.Members(), named(s.to)) {
		if self.Get("metadata", "deletionTimestamp").Is(jsontree.String) {
			return r.fail(FinalizersPath, errTerminating)
		}
		replace(list.Members()[i].Value, jsontree.NewString(s.to))
	}
	if list.SetMembers(slices.DeleteFunc(list.Members(), named(s.from))); list.Len() == 0 {
		self.Get("metadata").Delete("finalizers")
	}
	return nil
}

func (s finalizer) effects() []Effect {
	if s.to == "" {
		return []Effect{{Action: "finalizer", Input: Thins, Output: Nothing, Path: FinalizersPath, Finalizer: s.from}}
	}
	return []Effect{{Action: "finalizer", Input: Edits, Output: Translated, Path: FinalizersPath, Finalizer: s.from}}
}

func (finalizer) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }

// checkFinalizer refuses a finalizer step where it could not take effect.
func (e Effect) checkFinalizer(m *Migration) error {
	switch {
	case len(e.At) > 0:
		return e.Position.errorf("finalizer works on the whole object, so neither it nor a block around it can have an at")
	case m.IsMove():
		return e.Position.errorf("a move leaves finalizers with the originals, and the new operator adds its own: leave this step out")
	case !m.Within():
		return e.Position.errorf("the API server lets no conversion change a finalizer: put this step in a Migration within %s", m.To)
	}
	return nil
}

// ChangesFinalizers reports whether the Migration has a finalizer step.
func (m *Migration) ChangesFinalizers() bool {
	return slices.ContainsFunc(m.AllEffects(), func(e Effect) bool { return e.Finalizer != "" })
}
