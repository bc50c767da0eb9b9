package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// judge holds what both directions need to compare an object with their own entries.
type judge struct {
	Run
	strategy method.Strategy
	// source is the schema that objects are leaving, and target the one that they go to.
	source, target *crd.Schema
}

// origin is what a change starts from.
type origin struct {
	// object is the live one, without the run's own writes.
	object *jsontree.Node
	// entry is the latest, if it counts. begun is true if the run may have written the object for it, and
	// isWritten if it has.
	entry            *journal.Entry
	begun, isWritten bool
	// unwritten are the parts that the run has not written.
	unwritten journal.Parts
	// added are the values that admission or a default has put into held fields since. object lacks them.
	added []jsontree.Change
	// isEdited is true if others have changed a held field in a way that needs no doubt, and isChecked if a person has said so.
	isEdited, isChecked bool
	warnings            problem.Faults
}

// position is where one part of an object stands, by one of its entries.
type position struct {
	transition
	state state
	added []jsontree.Change
}

// rewind takes the run's own writes out of an object. entries are those of one direction.
func (j judge) rewind(o Object, entries []*journal.Entry) (origin, *problem.Fault) {
	from := origin{object: withoutCheck(o.Live), isChecked: j.isChecked(o.Live), unwritten: journal.Parts{Main: true, Status: true}}
	if doubt := o.History.Note.Doubt; doubt != "" && !from.isChecked {
		return from, j.inDoubt(doubt)
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *journal.Entry) bool { return e.Made })
	if len(entries) == 0 {
		return from, nil
	}
	from.entry = entries[len(entries)-1]
	if from.entry.After == nil && from.entry.Held == nil || cr.SameRevision(from.entry.Before, o.Live) && !from.entry.Later {
		return from, nil
	}

	at := [...]position{j.locate(mainPart, entries, from.object), j.locate(statusPart, entries, from.object)}
	// The run writes the main part first, so a status that is ahead of it is someone's edit, or else the main part is.
	isStatusAhead := at[mainPart].state == before && at[statusPart].state == after && !o.Held && !o.WasHeld
	if isStatusAhead && isUnwritten(at[mainPart].transition, o.Live) {
		at[statusPart].state, isStatusAhead = neither, false
	}
	noted, mainIsNext := o.History.Note.Unwritten, at[mainPart].state == before && at[statusPart].state == neither
	unwritten := journal.Parts{Main: o.Unwritten.Main || noted.Main, Status: o.Unwritten.Status || noted.Status || mainIsNext}
	for _, p := range parts {
		mayBeUndone := p == mainPart && isStatusAhead && !unwritten.Status
		if !p.in(unwritten) && (mayBeUndone || mayBeDeleted(p, at, o)) {
			at[p].state = neither
		}
	}
	isEdited := at[mainPart].state == neither || at[statusPart].state == neither
	awaitsStatus := at[statusPart].state == before && !at[statusPart].onlyAdds(statusPart)
	isLeaving := isTerminating(o.Live) && at[statusPart].state != before && !unwritten.Main && !unwritten.Status
	if from.isChecked && (isEdited || !awaitsStatus) || isLeaving && isEdited {
		from.isEdited, from.begun, from.unwritten = true, true, journal.Parts{}
		return from, nil
	}
	for _, p := range parts {
		switch {
		case p.in(unwritten):
			from.isEdited = from.isEdited || at[p].state == neither
			at[p].state = before
		case at[p].state != neither:
		default:
			lost := at[p].differences(p, at[p].after, from.object)
			if !j.mayRepair(o, lost) {
				return from, j.inDoubt(causeOf(lost))
			}
			from.object, at[p].state = withoutValues(from.object, lost), after
			from.warnings = append(from.warnings, repaired(lost))
		}
	}
	for _, p := range parts {
		if at[p].state != before {
			from.added = append(from.added, at[p].added...)
			from.object = at[p].revert(p, withoutValues(from.object, at[p].added))
		}
	}
	from.unwritten = journal.Parts{Main: at[mainPart].state == before, Status: at[statusPart].state == before}
	from.isWritten = at[mainPart].state == after || at[statusPart].state == after
	if from.begun = from.isWritten || from.entry.After != nil && !from.unwritten.Main; from.begun {
		from.object = withMetadataOf(from.object, from.entry.Before, "managedFields", "generation")
	}
	return from, nil
}

// isUnwritten reports whether an object's generation shows that the main part of a change has not been written.
func isUnwritten(t transition, live *jsontree.Node) bool {
	return !cr.Same(cr.Spec, t.before, t.after) && cr.Generation(live) == cr.Generation(t.before)
}

// mayBeDeleted reports whether a part may look unwritten only because someone has deleted the values that it was given
// from the other part. The spec's generation counts both writes, and nothing counts those of a status.
func mayBeDeleted(p part, at [len(parts)]position, o Object) bool {
	t := at[p].transition
	if at[p].state != before || !t.onlyAdds(p) || o.Held || o.WasHeld {
		return false
	}
	if p == statusPart {
		return at[mainPart].state == after
	}
	return at[statusPart].state != both && cr.Generation(o.Live) >= cr.Generation(t.before)+2
}

// locate tries the latest entry first. An earlier entry counts only if it starts from the same values, as
// it does where a corrected Migration has yet to be applied.
func (j judge) locate(p part, entries []*journal.Entry, object *jsontree.Node) position {
	latest := j.transitionOf(entries[len(entries)-1])
	for _, e := range slices.Backward(entries) {
		t := j.transitionOf(e)
		if t.differences(p, t.before, latest.before) != nil {
			break
		}
		if state, added := t.stateOf(p, object, j.mayBeAdded); state != neither {
			return position{t, state, added}
		}
	}
	return position{transition: latest}
}

func (j judge) transitionOf(e *journal.Entry) transition {
	if e.Held == nil {
		return transition{e.Before, e.Meant(), j.strategy.Held}
	}
	return transition{e.Before, e.Meant(), e.Held}
}

// mayBeAdded accepts a value that means the same whoever has added it.
func (j judge) mayBeAdded(d jsontree.Change) bool {
	mayBeOldShaped := j.source.Keeps(d.Path) && slices.ContainsFunc(j.strategy.Steps.Written, d.Path.Under)
	fits := j.target.Keeps(d.Path) && j.target.Allows(d.Path, d.New.Bytes())
	return hasDefault(j.target, d.Path, d.New) || fits && !mayBeOldShaped
}

// mayRepair reports whether some differences can only come from an API server that still had the earlier CRD. The hold
// has been in force since this process saw the object, and refuses any other change to a held field.
func (j judge) mayRepair(o Object, lost []jsontree.Change) bool {
	return o.Held && o.IsOwn && !isTerminating(o.Live) && arePruned(j.source, lost)
}

// arePruned reports whether some differences are no more than a write under a schema leaves: gaps, and its defaults.
func arePruned(schema *crd.Schema, lost []jsontree.Change) bool {
	return !slices.ContainsFunc(lost, func(d jsontree.Change) bool { return d.New != nil && !hasDefault(schema, d.Path, d.New) })
}

func repaired(lost []jsontree.Change) *problem.Fault {
	return problem.New(problem.Restored, "an API server that still had the earlier CRD has pruned %s, and the run has written it again", lost[0].Path.Pattern())
}

// change returns the one that takes an object from its origin to converted.
func (j judge) change(o Object, from origin, converted *jsontree.Node) Change {
	change := Change{Write: newWrite(o.Live, withValues(converted, from.added)), Warnings: from.warnings, Unwritten: from.unwritten}
	change.NeedsBridge = change.Rewrites()
	change.Reshapes = change.Rewrites() && j.reshapes(o.Live, change.Want)

	// An entry takes the place of those before it only if the run has written nothing for any of them.
	followsAWrite := from.begun || from.entry != nil && from.entry.Later || o.History.Verified && o.History.Latest() != nil
	e := &journal.Entry{Before: from.object, Later: followsAWrite}
	if newWrite(from.object, converted).Rewrites() {
		e.After = converted
	}
	if o.Bridged {
		e.Held = j.strategy.Held
	}
	change.Entry, change.IsHalfWritten = e, from.isWritten && from.unwritten.Status
	change.IsJournalled = from.entry != nil && !from.isEdited && o.History.Note == journal.Note{} && isSameEntry(from.entry, e, from.begun)
	return change
}

// isSameEntry disregards what has changed only in the fields of the status that are not held. A busy
// operator would else make an entry for each object in each pass.
func isSameEntry(a, b *journal.Entry, begun bool) bool {
	changesOf := func(e *journal.Entry) []jsontree.Change {
		return jsontree.Diff(cr.Content(e.Before), cr.Content(e.Meant()))
	}
	isNotIn := func(all []jsontree.Change) func(jsontree.Change) bool {
		return func(x jsontree.Change) bool {
			return !slices.ContainsFunc(all, func(y jsontree.Change) bool {
				return slices.Equal(x.Path, y.Path) && jsontree.Equal(x.Old, y.Old) && jsontree.Equal(x.New, y.New)
			})
		}
	}
	first, second := changesOf(a), changesOf(b)
	if len(first) != len(second) || slices.ContainsFunc(first, isNotIn(second)) || !slices.EqualFunc(a.Held, b.Held, slices.Equal) {
		return false
	}
	return begun || cr.Same(cr.Main, a.Before, b.Before) && ownersOf(a.Before).Equal(ownersOf(b.Before))
}

// reshapes reports whether a change sets a field, or takes away one that is held.
func (j judge) reshapes(live, want *jsontree.Node) bool {
	return slices.ContainsFunc(jsontree.Diff(cr.Content(live), cr.Content(want)), func(d jsontree.Change) bool {
		isLastApplied := len(d.Path) == 3 && d.Path[2].Name == lastapplied.Key
		isOnlyDropped := slices.ContainsFunc(j.strategy.Steps.Dropped, d.Path.Under) || !slices.ContainsFunc(j.strategy.Held, d.Path.Overlaps)
		return !isLastApplied && (d.New != nil || !isOnlyDropped)
	})
}

func withMetadataOf(object, from *jsontree.Node, keys ...string) *jsontree.Node {
	object = cr.Assemble(object, object, object)
	for _, key := range keys {
		object.Get("metadata").Set(key, from.Get("metadata", key))
	}
	return object
}

func isTerminating(object *jsontree.Node) bool {
	return object.Get("metadata", "deletionTimestamp") != nil
}
