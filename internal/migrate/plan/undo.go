package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

var stashPath = objpath.Of("metadata", "annotations", engine.StashAnnotation)

// undoing is one object on its way back.
type undoing struct {
	Backward
	Object
	// isChecked is true if any doubt about it is settled, and isEdited if it has been edited since the rollback wrote it.
	isChecked, isEdited bool
	// isWhole is true if a person has said that it lacks no value.
	isWhole bool
}

// goBack returns what becomes of an object. The spec and the status are judged apart, by their held fields: what
// is as before the upgrade stays, what is as after it gets what was before, and the rest goes through the inverse steps.
func (u undoing) goBack(object *jsontree.Node) carried {
	entries := u.History.Entries
	isNewcomer := len(entries) == 1 && entries[0].Original() == entries[0].Meant() && !cr.UntouchedSince(entries[0].Before, u.Run.Since)
	if u.isWhole && !u.hasNewData(object) { // the person has put it in the old shape
		return u.restored(object)
	}
	isAsWritten := u.isWhole && (!u.isHalfWritten(object) || !u.hasOldData(cr.Status(object)))
	if len(entries) == 0 || isNewcomer || u.isEdited || isAsWritten {
		return u.withNoChange(object)
	}
	latest := u.transitionOf(u.History.Latest())
	plain := withoutDefaults(u.Facts.UpgradedSchema, object, latest.after)
	plain, warnings, doubt := u.withPrunedValues(plain, latest)
	if doubt != nil {
		return carried{faults: problem.Faults{doubt}}
	}

	states := u.statesOf(latest, plain)
	reverted, isExact := u.revertAll(plain)
	c := u.restored(reverted)
	switch {
	case isExact && u.fitsOld(c.after):
	case u.wasEditedInOldShape(latest, states, plain, c.after):
		c.isAsEdited = true
	case !u.canCarry(cr.Version(latest.after)):
		c = u.withoutInverse(latest, states, plain)
	default:
		c = u.carryEdits(latest, states, plain)
	}
	c.warnings = append(warnings, c.warnings...)
	return c
}

// transitionOf returns that of an entry of the upgrade, with all the fields that count on the way back.
func (u undoing) transitionOf(e *journal.Entry) transition {
	t := transition{e.Before, e.Meant(), slices.Concat(e.Held, u.Strategy.Steps.Held)}
	if e == u.History.Entries[0] {
		t.before = e.Original()
	}
	if e.Stored != nil { // it holds the fields of the old version
		t.held = append(t.held, stashPath)
	}
	// A value that was dropped from a list comes back only with the whole list.
	for _, d := range jsontree.Diff(cr.Without(t.before, "metadata"), cr.Without(t.after, "metadata")) {
		if inList(d.Path) && !slices.ContainsFunc(t.held, d.Path.Under) {
			t.held = append(t.held, d.Path.OutsideLists())
		}
	}
	return t
}

// mayBeOld is false if the object is known to have the shape that the upgrade has left.
func (u undoing) mayBeOld() bool {
	mayBeBack := u.Since != nil && !cr.UntouchedSince(u.Live, *u.Since)
	return !u.History.Verified || u.History.Replaced || mayBeBack || u.isEdited
}

// mayBeUnwritten is false if a part can look as it did before only by an edit.
func (u undoing) mayBeUnwritten(p part, t transition, object *jsontree.Node) bool {
	main, _ := t.stateOf(mainPart, object, func(jsontree.Change) bool { return false })
	mainIsNew := main == after || main == neither && !u.hasOldData(cr.Main(object))
	// A webhook converts both parts in one write, and a rollback writes the main part first.
	isConverted := u.History.Entries[0].Stored != nil && cr.Version(object) == cr.Version(t.after) && cr.Version(object) != u.Strategy.Version
	isAsLeft := u.History.Verified && !u.History.Replaced && mainIsNew
	mayBeDeleted := mainIsNew && t.onlyAdds(statusPart) && !u.Held && !u.WasHeld && !u.History.Note.Unwritten.Status
	return u.mayBeOld() && (p == mainPart || !isConverted && !isAsLeft && !mayBeDeleted)
}

// isHalfWritten reports whether the upgrade has written an object's main part, and not its status.
func (u undoing) isHalfWritten(object *jsontree.Node) bool {
	latest := u.History.Latest()
	return latest != nil && !u.History.Verified && u.statesOf(u.transitionOf(latest), object) == [...]state{after, before}
}

// mayBeHalfWritten is also true where an edit hides how far the upgrade has got with one part.
func (u undoing) mayBeHalfWritten(object *jsontree.Node) bool {
	latest := u.History.Latest()
	if latest == nil || latest.After == nil || u.History.Verified {
		return false
	}
	t, isNever := u.transitionOf(latest), func(jsontree.Change) bool { return false }
	main, _ := t.stateOf(mainPart, object, isNever)
	status, _ := t.stateOf(statusPart, object, isNever)
	changesStatus := t.differences(statusPart, t.before, t.after) != nil
	return (main == after || main == neither) && changesStatus && status != after
}

func (u undoing) statesOf(t transition, object *jsontree.Node) (states [len(parts)]state) {
	for _, p := range parts {
		if states[p], _ = t.stateOf(p, object, func(jsontree.Change) bool { return false }); states[p] == before && !u.mayBeUnwritten(p, t, object) {
			states[p] = neither
		}
	}
	return states
}

// revertAll takes the upgrade's changes out of the parts that have them, the latest first. isExact is false if a part has been edited.
func (u undoing) revertAll(object *jsontree.Node) (_ *jsontree.Node, isExact bool) {
	live, isReverted := object, [len(parts)]bool{}
	isExact = true
	for _, e := range slices.Backward(u.History.Entries) {
		if e.Checked && !u.History.Verified { // a person has written it anew
			return live, false
		}
		t := u.transitionOf(e)
		isExact = isExact || !slices.Contains(isReverted[:], true) // a corrected Migration's entry may never have been applied
		for _, p := range parts {
			switch state, _ := t.stateOf(p, object, func(jsontree.Change) bool { return false }); {
			case state == after, state == both:
				object, isReverted[p] = t.revert(p, object), isReverted[p] || state == after
			case state == neither, !isReverted[p] && !u.mayBeUnwritten(p, t, live):
				isExact = false
			case p == mainPart:
				object = withVersion(object, cr.Version(t.before))
			}
		}
	}
	return object, isExact
}

// restored returns the result for an object in the shape from before the upgrade. One that was stored in another
// version than the old CRD's storage version is converted to that.
func (u undoing) restored(object *jsontree.Node) carried {
	c := carried{after: object.Clone()}
	if len(u.History.Entries) > 0 {
		c.original = u.History.Entries[0].Original()
	}
	if version := cr.Version(object); version != u.Strategy.Version && u.Facts.Record.Converts && u.hasRoute(version, u.Strategy.Version) {
		how := u.wayBack(version)
		how.From.Age = u.Inverse.OldAge
		if converted, err := u.reshape(object, how); err == nil {
			return converted
		}
	}
	cr.SetVersion(c.after, u.Strategy.Version)
	if latest := u.History.Latest(); latest != nil && !jsontree.Equal(lastapplied.Text(c.after), lastapplied.Text(c.original)) {
		u.carryLastApplied(c.after)
	}
	return c
}

// fitsOld reports whether the old CRD hides and refuses no more of an object than it did of its original.
func (u undoing) fitsOld(object *jsontree.Node) bool {
	var original *jsontree.Node
	if len(u.History.Entries) > 0 && cr.UntouchedSince(u.History.Entries[0].Before, u.Run.Since) {
		original = u.History.Entries[0].Original()
	}
	if original != nil && cr.Same(cr.Content, original, object) {
		return true
	}
	old := u.oldSchema(u.Strategy.Version)
	isNew := func(path objpath.Path) bool { return !jsontree.Equal(original.Find(path), object.Find(path)) }
	errorsOf := func(n *jsontree.Node) int {
		if n == nil {
			return 0
		}
		return len(schemacheck.Judge(old, n.Map(), schemacheck.Update).Errors)
	}
	return !slices.ContainsFunc(newData(object, old, u.Facts.UpgradedSchema), isNew) && errorsOf(object) <= errorsOf(original)
}

// withoutDefaults returns a copy of live without what a schema's defaults have added to meant.
func withoutDefaults(schema *crd.Schema, live, meant *jsontree.Node) *jsontree.Node {
	live = live.Clone()
	for _, d := range jsontree.Diff(meant, schemacheck.Defaulted(schema, meant)) {
		if jsontree.Equal(live.Find(d.Path), d.New) {
			setAt(live, d.Path, d.Old)
		}
	}
	return live
}
