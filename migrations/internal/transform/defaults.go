package transform

import (
	"slices"

	"github.com/crdshift/crdshift/internal/admit"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/cr"
	"github.com/crdshift/crdshift/migrations/internal/problem"
)

// withOldDefaults returns an object as it read under the old CRD. The bridge sheds the
// default of a field that a step changes, and etcd need never have stored it.
func (f Forward) withOldDefaults(o Object, object *jsontree.Node, checked bool) (*jsontree.Node, *problem.Fault) {
	if f.Strategy.OldDefaults == nil || cr.Version(object) != f.Strategy.Version {
		return object, nil
	}
	if cr.UntouchedSince(object, f.Run.Since) {
		return admit.Defaulted(f.Strategy.OldDefaults, object), nil
	}
	// Whoever has written such a spec last counts on the old defaults, converted before or not.
	if f.isWhollyOld(object) {
		return f.fillGaps(object), nil
	}
	latest := o.History.Latest()
	converted := o.Progress >= Begun || latest != nil && latest.Made || IsMarked(object)
	if converted || f.wasCreatedInNewShape(o, object) {
		return object, nil
	}
	filled := f.fillGaps(object)
	switch {
	case filled == object || !mayHaveWritten(o):
		return filled, nil
	case checked:
		return object, nil
	}
	return nil, f.Run.inDoubt(o, "a field is not set, and it cannot be told whether it showed the old default or was deleted after the run had converted it")
}

// wasCreatedInNewShape reports whether the old defaults never concerned an object.
func (f Forward) wasCreatedInNewShape(o Object, object *jsontree.Node) bool {
	targetMayStand := o.History.Verified && o.History.Latest() == nil
	return targetMayStand || cr.Generation(object) == 1 && f.hasNewFields(object)
}

func (f Forward) hasNewFields(object *jsontree.Node) bool {
	return len(newData(cr.Spec(object), f.oldSchema(f.Strategy.Version), f.Target.Schema)) > 0
}

// isWhollyOld reports whether a spec has something for the steps to reshape, and nothing new.
func (f Forward) isWhollyOld(object *jsontree.Node) bool {
	c, fault := f.runSteps(object)
	return fault == nil && setsAField(cr.Spec(object), cr.Spec(c.after)) && !f.hasNewFields(object)
}

// fillGaps returns object with each old default that adds to what the steps make of it, and
// takes nothing from that. So one whose field has been set at its new path stays out.
func (f Forward) fillGaps(object *jsontree.Node) *jsontree.Node {
	best, fault := f.runSteps(object)
	if fault != nil {
		return object
	}
	filled := object
	for _, gap := range jsontree.Diff(object, admit.Defaulted(f.Strategy.OldDefaults, object)) {
		candidate := filled.Clone()
		setAt(candidate, gap.Path, gap.New)
		c, fault := f.runSteps(candidate)
		if fault == nil && !jsontree.Equal(best.after, c.after) && !overwrites(best, c) {
			filled, best = candidate, c
		}
	}
	return filled
}

// overwrites reports whether a conversion alters a value that another took from the object itself.
func overwrites(kept, c *conversion) bool {
	return slices.ContainsFunc(jsontree.Diff(kept.after, c.after), func(d jsontree.Change) bool {
		from, derived := kept.origin(d.Path)
		return d.Old != nil && len(from) > 0 && !derived
	})
}
