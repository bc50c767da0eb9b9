package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// withOldDefaults returns an object as it read under the old CRD. The bridge sheds the
// default of a field that a step changes, and etcd need never have stored it.
func (f Forward) withOldDefaults(object *jsontree.Node) *jsontree.Node {
	defaults := f.Strategy.OldDefaults[cr.Version(object)]
	if defaults == nil || f.isConverted {
		return object
	}
	whole := schemacheck.Defaulted(defaults, object)
	if jsontree.Equal(whole, object) || f.hasOnlyNewFields(object) {
		return object
	}
	return f.fillGaps(object, whole)
}

// hasOnlyNewFields reports whether a spec has held fields that only the target has, and none that only the old CRD has.
func (f Forward) hasOnlyNewFields(object *jsontree.Node) bool {
	old, spec := f.oldSchema(cr.Version(object)), cr.Spec(object)
	isHeld := func(path objpath.Path) bool { return slices.ContainsFunc(f.Strategy.Held, path.Overlaps) }
	return slices.ContainsFunc(newData(spec, old, f.Target.Schema), isHeld) && !slices.ContainsFunc(newData(spec, f.Target.Schema, old), isHeld)
}

// fillGaps returns object with each old default that adds to what the steps make of it, and
// takes nothing from that. So one whose field has been set at its new path stays out.
func (f Forward) fillGaps(object, whole *jsontree.Node) *jsontree.Node {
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
	for _, gap := range jsontree.Diff(object, whole) {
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

// checkOldDefaults doubts an object that was edited under the bridge with no hold, and has only new fields. If it is older
// than the bridge, it has had the old defaults, and else it has not.
func (f Forward) checkOldDefaults(o Object, from origin, object *jsontree.Node) problem.Faults {
	defaults := f.Strategy.OldDefaults[cr.Version(object)]
	if defaults == nil || f.isConverted || f.knowsAge(o, from) || cr.Generation(object) == 1 || !f.hasOnlyNewFields(object) {
		return nil
	}
	if jsontree.Equal(f.fillGaps(object, schemacheck.Defaulted(defaults, object)), object) {
		return nil
	}
	return problem.Faults{f.Run.inDoubt("it was edited during the run, and it cannot be told whether the old CRD's defaults hold for it")}
}
