package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/admit"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// withOldDefaults returns an object as it read under the old CRD. The bridge sheds the
// default of a field that a step changes, and etcd need never have stored it.
func (f Forward) withOldDefaults(o Object, object *jsontree.Node, checked bool) (*jsontree.Node, *problem.Fault) {
	if f.Strategy.OldDefaults == nil || cr.Version(object) != f.Strategy.Version {
		return object, nil
	}
	filled := f.fillGaps(object)
	// Whoever has last written a spec in the old shape counts on the old defaults, converted before or not.
	if filled == object || cr.UntouchedSince(object, f.Run.Since) || f.isWhollyOld(object) {
		return filled, nil
	}
	latest := o.History.Latest()
	converted := o.Progress >= Begun || latest != nil && latest.Made || IsMarked(object)
	if converted || f.wasCreatedInNewShape(o, object) {
		return object, nil
	}
	switch {
	case !mayHaveWritten(o):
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
	needsDefaults := fault != nil
	return (needsDefaults || setsAField(cr.Spec(object), cr.Spec(c.after))) && !f.hasNewFields(object)
}

// fillGaps returns object with each old default that adds to what the steps make of it, and
// takes nothing from that. So one whose field has been set at its new path stays out.
func (f Forward) fillGaps(object *jsontree.Node) *jsontree.Node {
	whole := admit.Defaulted(f.Strategy.OldDefaults, object)
	gaps := jsontree.Diff(object, whole)
	if len(gaps) == 0 {
		return object
	}
	best, faultWithout := f.runSteps(object)
	all, faultWithAll := f.runSteps(whole)
	switch {
	case faultWithout != nil && faultWithAll != nil:
		return object
	case faultWithout != nil:
		return whole
	case faultWithAll == nil && jsontree.Equal(best.after, all.after):
		return object
	case faultWithAll == nil && !overwrites(best, all):
		return whole
	}
	filled := object
	for _, gap := range gaps {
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
