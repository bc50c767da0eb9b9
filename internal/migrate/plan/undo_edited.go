package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// These are for the objects that others have created or edited since the upgrade began.

// withNoChange is goBack for an object that the journal has no change of.
func (u undoing) withNoChange(object *jsontree.Node) carried {
	version := cr.Version(object)
	isOldVersion := version == u.Strategy.Version || !versionsDiffer(u.Facts.Record)
	if cr.UntouchedSince(object, u.Run.Since) {
		return u.restored(object)
	}
	if u.History.Verified && u.History.Replaced && !u.isChecked && !u.hasNewData(object) && !u.hasOldData(object) {
		return carried{faults: problem.Faults{u.Run.inDoubt(causeReplaced)}}
	}
	upgraded := u.upgraded(object)
	// Within a version, the steps change an old shape and leave a new one alone.
	looksOld := u.isAcross() || u.Inverse == nil || !cr.Same(cr.Content, upgraded, object) || u.hasOldData(object)
	if c := u.restored(object); u.mayBeOld() && isOldVersion && looksOld && u.fitsOld(c.after) {
		return c
	}
	if !u.canCarry(version) {
		return carried{faults: problem.Faults{u.createdSince()}}
	}
	c := u.carryBack(upgraded)
	fitsBothShapes := u.mayBeOld() && !u.isChecked && !u.hasNewData(object)
	if fitsBothShapes && u.reusesNames() && c.faults == nil && !cr.Same(cr.Content, c.after, object) {
		return carried{faults: problem.Faults{u.Run.inDoubt(causeReusedName)}}
	}
	return c
}

// reusesNames reports whether the run's Migrations give up a name and then use it again.
func (u undoing) reusesNames() bool {
	kind := u.Inverse.Kind
	return kind != nil && kind.Including(u.Inverse.OldAge).Settled().Included() > u.Inverse.OldAge
}

// isAcross reports whether the upgrade has converted between two versions, so that an object's apiVersion tells its shape.
func (u undoing) isAcross() bool {
	return versionsDiffer(u.Facts.Record) && crd.StorageVersion(u.Facts.Record.Target) != u.Strategy.Version
}

func (u undoing) hasNewData(object *jsontree.Node) bool {
	return len(newData(object, u.oldSchema(u.Strategy.Version), u.Facts.UpgradedSchema)) > 0
}

// hasOldData leaves out the fields that the steps only drop, and the old defaults: anyone may have written those.
func (u undoing) hasOldData(object *jsontree.Node) bool {
	old := u.oldSchema(u.Strategy.Version)
	return slices.ContainsFunc(newData(object, u.Facts.UpgradedSchema, old), func(path objpath.Path) bool {
		return !slices.ContainsFunc(u.Strategy.Steps.Dropped, path.Under) && !hasDefault(old, path, object.Find(path))
	})
}

// upgraded returns what the steps within its version make of an object that may have old-shaped parts, or the object if they fail.
func (u undoing) upgraded(object *jsontree.Node) *jsontree.Node {
	if u.Inverse == nil || u.Inverse.Kind == nil || !u.mayBeOld() {
		return object
	}
	result, err := u.Inverse.Kind.Including(u.Inverse.OldAge).Settled().Migrate(object.Bytes(), cr.Version(object), engine.Options{})
	if err != nil {
		return object
	}
	upgraded, _ := jsontree.Parse(result.Object) // the engine wrote it
	return upgraded
}

// wasEditedInOldShape reports whether an object is right once the unedited parts are reverted.
func (u undoing) wasEditedInOldShape(t transition, states [len(parts)]state, object, reverted *jsontree.Node) bool {
	wasWritten := states[mainPart] == neither && states[statusPart] == after // the main part comes first
	if !u.mayBeOld() || !slices.Contains(states[:], neither) || wasWritten || !u.fitsOld(reverted) {
		return false
	}
	isUnconverted := u.isAcross() && cr.Version(object) == u.Strategy.Version || states[mainPart] == before
	for _, p := range parts {
		stepsChangeIt := p == mainPart && !u.isAcross() && t.differences(p, reverted, u.upgraded(reverted)) != nil
		isOld := isUnconverted || u.hasOldData(p.of(object)) || stepsChangeIt
		// A client with the old types erases a converted object, which then looks like an old one with no values.
		isErased := func(d jsontree.Change) bool {
			return isFieldGone(d) && !hasDefault(u.oldSchema(u.Strategy.Version), d.Path, d.Old)
		}
		mayBeErased := !u.History.Verified && !u.isChecked && slices.ContainsFunc(t.differences(p, t.before, object), isErased)
		if states[p] == neither && (!isOld || mayBeErased) {
			return false
		}
	}
	return true
}

// isFieldGone is false for an element that has left a list: pruning never does that.
func isFieldGone(d jsontree.Change) bool {
	return d.New == nil && d.Path[len(d.Path)-1].Kind == objpath.Field
}

// carryEdits takes an object through the inverse steps, once all of it has the new shape.
func (u undoing) carryEdits(t transition, states [len(parts)]state, object *jsontree.Node) carried {
	mayBeHalfWritten := !u.History.Verified && (u.History.Latest().After != nil || states[mainPart] == before)
	for _, p := range parts {
		edits := t.differences(p, t.after, object)
		// A value that is gone may have been on its way from the other part.
		isUnclear := slices.ContainsFunc(edits, isFieldGone) || u.hasOldData(p.of(object))
		if states[p] == neither && mayBeHalfWritten && isUnclear && !u.isChecked {
			return carried{faults: problem.Faults{u.Run.inDoubt(causeOf(edits))}}
		}
	}
	for _, p := range parts {
		if states[p] == before {
			object = withStashOf(t.advance(p, object), object)
		} else if p == mainPart {
			object = withVersion(object, cr.Version(t.after))
		}
	}
	return u.carryBack(u.upgraded(object))
}

// withStashOf keeps the stash that an upgrade's change takes away, since it has the newest values of the dropped fields.
// A stash belongs to the version that its object is in.
func withStashOf(advanced, object *jsontree.Node) *jsontree.Node {
	stash := cr.Annotation(object, engine.StashAnnotation)
	if stash == nil || cr.Version(advanced) != cr.Version(object) {
		return advanced
	}
	return withValues(advanced, []jsontree.Change{{Path: stashPath, New: stash}})
}

// withoutInverse refuses an edited spec. An edited status gets the backup's values wherever the upgrade has changed it.
func (u undoing) withoutInverse(t transition, states [len(parts)]state, object *jsontree.Node) carried {
	var warnings problem.Faults
	object = object.Clone()
	for _, d := range jsontree.Diff(cr.Status(t.before), cr.Status(t.after)) {
		if path := d.Path.OutsideLists(); states[statusPart] == neither && !jsontree.Equal(object.Find(path), t.after.Find(path)) {
			setAt(object, path, t.after.Find(path))
			warnings = append(warnings, statusReset(path))
		}
	}
	for _, p := range parts {
		if states[p] != before {
			object = t.revert(p, object)
		}
	}
	c := u.restored(object)
	if !u.fitsOld(c.after) {
		c.after, warnings = cr.Assemble(c.after, c.after, t.before), append(warnings, statusReset(objpath.Of("status")))
	}
	if c.warnings = warnings; states[mainPart] == neither || !u.fitsOld(c.after) {
		c.faults = problem.Faults{u.editedSince()}
	}
	return c
}

// withPrunedValues is for an object of a verified upgrade, over which someone has put an older CRD. A write under that
// leaves it with no new field at all. It gets the values back that the upgrade had given it, unless its spec has been edited too.
func (u undoing) withPrunedValues(object *jsontree.Node, t transition) (_ *jsontree.Node, warnings problem.Faults, doubt *problem.Fault) {
	if !u.History.Verified || u.isWhole {
		return object, nil, nil
	}
	if !u.History.Replaced || u.hasNewData(object) {
		return u.withPrunedSpec(object, t)
	}
	states := u.statesOf(t, object)
	for _, p := range parts {
		lost := t.differences(p, t.after, object)
		switch {
		case states[p] != neither:
		case p == statusPart:
			lost = slices.DeleteFunc(lost, func(d jsontree.Change) bool { return d.New != nil })
			for _, d := range lost {
				warnings = append(warnings, statusReset(d.Path))
			}
			object = t.revert(p, withoutValues(object, lost))
		case hasOwnSpec(u.History.Latest(), object) && arePruned(u.oldSchema(u.Strategy.Version), lost):
			object = withoutValues(object, lost)
			warnings = append(warnings, specRestored())
		case !u.isChecked:
			return nil, nil, u.Run.inDoubt(causeReplaced)
		}
	}
	return object, warnings, nil
}

// withPrunedSpec gives an object the values back that it has lost at an unchanged generation, as to an API server that lagged.
func (u undoing) withPrunedSpec(object *jsontree.Node, t transition) (_ *jsontree.Node, warnings problem.Faults, doubt *problem.Fault) {
	isCertain := func(loss Loss) bool { return loss.IsCertain }
	if u.mayBeOld() || !slices.ContainsFunc(Losses(u.History.Latest(), object), isCertain) {
		return object, nil, nil
	}
	return withoutValues(object, t.differences(mainPart, t.after, object)), problem.Faults{specRestored()}, nil
}

func specRestored() *problem.Fault {
	return problem.New(problem.Restored, "a write under another CRD has pruned its spec; nobody has edited that since, so the backup supplies it")
}

func statusReset(path objpath.Path) *problem.Fault {
	return problem.New(problem.StatusReset, "%s has changed or been pruned since the backup, with no way back, and gets the backup's value", path.Pattern()).
		WithCure("its operator writes the status anew")
}
