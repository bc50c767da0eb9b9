package engine

import (
	"fmt"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// negate turns a boolean into its opposite, and may move it. Within one version it has to move
// it: only the field's name tells a value that has been negated from one that has not.
type negate struct{ transfer }

var opposites = map[string]*jsontree.Node{"true": jsontree.NewBool(false), "false": jsontree.NewBool(true)}

func compileNegate(a argument, written *v1alpha1.Negate) (action, action, error) {
	from, err := a.field("from").path()
	if err != nil {
		return nil, nil, err
	}
	if written.To == "" {
		inPlace := negate{transfer{from: from}}
		return inPlace, inPlace, nil
	}
	t, err := compileTransfer(a, &v1alpha1.Transfer{})
	return negate{t}, negate{transfer{from: t.to, to: t.from}}, err
}

func (s negate) apply(r *run, self *jsontree.Node) error {
	err := r.each(self, s.from, func(n *jsontree.Node) error {
		switch {
		case n.Is(jsontree.Bool):
			replace(n, opposites[n.Text()])
		case !n.Is(jsontree.Null):
			return fmt.Errorf("is %s, not a boolean", n.Kind())
		}
		return nil
	})
	if err != nil || s.to == nil {
		return err
	}
	return move(s).apply(r, self)
}

func (s negate) effects() []Effect {
	effects := []Effect{{Action: "negate", Input: Edits, Output: Translated, Path: s.from, Table: opposites}}
	if s.to != nil {
		effects = append(effects, Effect{Action: "negate", Input: Takes, Output: Carried, Path: s.from, To: s.to})
	}
	return effects
}

func (s negate) pass(e Effect, here, below objpath.Path) Passage {
	if e.Output == Carried {
		return move(s).pass(e, here, below)
	}
	return stays(here, below)
}
