package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/internal/ownership"
)

// A change takes up to three writes: the spec, the status and the field owners. The first
// leaves a mark in managedFields, which the last removes; see package ownership. No entry
// is added to the backup for a marked object, so the mark belongs to its latest entry.

// HalfWritten is the warning for an object that a run leaves between two writes.
func HalfWritten() *problem.Fault {
	return problem.New(problem.HalfWritten, "it is between two writes of its change, and the backup holds what the second is to bring").
		WithCure("run the same command again")
}

// mark returns Write.Mark. The API server makes the rest of the mark by itself.
func (f Forward) mark(live *jsontree.Node, c *conversion, pending []objpath.Path) ownership.Entries {
	untracked := c.changed() && !isTracked(live) && setsAField(cr.Main(c.before), cr.Main(c.after))
	if len(pending) == 0 && !untracked {
		return nil
	}
	return ownersOf(live).WithMark(c.after.Get("apiVersion").Text(), pending)
}

// pendingStatus returns the fields of the status that the write of the spec has to mark. There
// are none if spec and status can each be converted without the other's old shape.
func (f Forward) pendingStatus(o Object, c *conversion) []objpath.Path {
	if !o.StatusApart || cr.Same(cr.Status, c.before, c.after) || cr.Same(cr.Main, c.before, c.after) {
		return nil
	}
	between := f.statusAlone(c)
	carried := carriedFields(c, between)
	if len(carried) > 0 && !f.reusesNames() {
		return carried
	}
	alone, fault := f.runSteps(cr.Without(c.input, "status"))
	if fault == nil && !f.reusesNames() && f.agrees(cr.Spec, alone.after, c) && f.agrees(cr.Status, between, c) {
		return nil
	}
	changed := carried // a difference names only the top of a new object, and others may write a part of that
	for _, d := range jsontree.Diff(cr.Status(c.before), cr.Status(c.after)) {
		changed = append(changed, d.Path.OutsideLists())
	}
	return changed
}

// statusAlone returns what the steps make of the old status beside the new spec, or nil if they fail.
func (f Forward) statusAlone(c *conversion) *jsontree.Node {
	between, fault := f.runSteps(cr.Assemble(c.before, c.after, c.before))
	if fault != nil {
		return nil
	}
	return between.after
}

// carriedFields returns those that the status gains from the old spec, and from nowhere else.
func carriedFields(c *conversion, statusAlone *jsontree.Node) (paths []objpath.Path) {
	for _, leaf := range leaves(objpath.Of("status"), c.after.Get("status")) {
		path := leaf.OutsideLists()
		isNew := c.before.Find(path) == nil && statusAlone.Find(path) == nil
		if isNew && !slices.ContainsFunc(paths, path.Under) {
			paths = append(paths, path)
		}
	}
	return paths
}

// agrees reports whether a result of the steps, which may be nil, has a part as a conversion
// has it, but for what that has pruned.
func (f Forward) agrees(part cr.Part, result *jsontree.Node, c *conversion) bool {
	isKept := func(d jsontree.Change) bool { return d.New != nil || method.Keeps(f.Target.Schema, d.Path) }
	return result != nil && !slices.ContainsFunc(jsontree.Diff(part(result), part(c.after)), isKept)
}

// complete plans the writes that a change still lacks, and reports whether there are any.
// It takes nothing from the backup that someone has written since.
func (f Forward) complete(o Object, live *jsontree.Node, checked bool) (_ Change, halfWritten bool) {
	latest := o.History.Latest()
	isOrphaned := latest == nil && o.Progress == Untried && IsMarked(o.Live) && ownersOf(o.Live).StatusPending()
	if isOrphaned && !checked {
		return failure(f.Run.inDoubt(o, "a run has left its status to be written, and this run's backup does not have it")), true
	}
	if !f.mayBeHalfWritten(o) {
		return Change{}, false
	}
	f = f.forObject(Object{Live: latest.Before}, latest.Before)
	original, faults := f.convertAgain(o, latest)
	if faults != nil && !checked {
		return failure(faults...), true
	}
	if faults != nil {
		return Change{}, false
	}
	want := live.Clone()
	ownersOf(o.Live).PutBack(want, latest.After)
	status, doubt := f.completeStatus(o, original, want)
	if doubt != "" && !checked {
		return failure(f.Run.inDoubt(o, doubt)), true
	}
	change := Change{Write: newWrite(o.Live, cr.Assemble(want, want, status)), Effect: Changed, Saved: true, Completes: true, NeedsBridge: true}
	change.Dropped, change.Hidden = original.dropped(), original.hidden
	change.Owners = f.owners(original, latest.Stored, true)
	if change.Rewrites() || IsMarked(o.Live) {
		return change, true
	}
	owners, err := change.Owners(o.Live)
	return change, err == nil && !checked && lostItsMark(o) && len(owners) > 0
}

// mayBeHalfWritten is true for a marked object, and for one whose mark cannot be relied on.
func (f Forward) mayBeHalfWritten(o Object) bool {
	latest := o.History.Latest()
	if latest == nil || latest.After == nil || latest.Made || cr.SameRevision(latest.Before, o.Live) {
		return false
	}
	if IsMarked(o.Live) {
		return !IsMarked(latest.Before) || o.Progress != Refused
	}
	unmarkedTwoParts := o.Progress == Untried && o.StatusApart && !latest.Marked && !cr.Same(cr.Status, latest.Before, latest.After)
	return lostItsMark(o) || unmarkedTwoParts
}

// lostItsMark reports whether managedFields was wiped while a change may have been under way.
func lostItsMark(o Object) bool {
	return (o.Progress == Untried || o.Progress == Begun) && !isTracked(o.Live) && isTracked(o.History.Latest().Before)
}

// convertAgain repeats the conversion of an entry, with the old defaults if that had them.
func (f Forward) convertAgain(o Object, e *journal.Entry) (*conversion, problem.Faults) {
	first := Object{Live: e.Before, Bridged: o.Bridged}
	c, faults := f.convert(first, e.Before, false)
	if faults != nil || c.input == e.Before || cr.Same(cr.Content, c.after, e.After) {
		return c, faults
	}
	first.Progress = Done
	return f.convert(first, e.Before, false)
}

// completeStatus returns an object with the status to write, and says why that is in doubt.
func (f Forward) completeStatus(o Object, original *conversion, live *jsontree.Node) (_ *jsontree.Node, doubt string) {
	mark, latest := ownersOf(o.Live), o.History.Latest()
	if gone := mark.OfStatusWrite().Absent(live); len(gone) > 0 {
		return live, gone[0].String() + " was written and has gone, by an admission webhook or under another CRD"
	}
	if !o.StatusApart {
		return live, ""
	}
	carried := carriedFields(original, f.statusAlone(original))
	if mark.StatusPending() {
		written := slices.DeleteFunc(carried, mark.Pending)
		return f.statusFromOldSpec(original, live, written)
	}
	// The rest of the status is the live one, converted. If that takes a change to the
	// spec too, or cannot be done, it is left to the next look at the object.
	status := live
	c, faults := f.settled().convert(Object{Live: live, Bridged: true, Progress: Done}, live, false)
	if faults == nil && cr.Same(cr.Main, c.after, live) && IsMarked(o.Live) {
		status = c.after
	}
	isMissing := func(path objpath.Path) bool { return faults == nil && c.after.Find(path) == nil }
	markIsReliable := latest.Marked && isTracked(o.Live)
	if markIsReliable || mark.WroteStatus() || !slices.ContainsFunc(carried, isMissing) {
		return status, ""
	}
	// No pending fields were marked, or the mark is wiped. Only an object that is just as the
	// write of the spec has left it, or that has the rest of the mark, is beyond doubt.
	if IsMarked(o.Live) || cr.Same(cr.Content, live, cr.Assemble(live, latest.After, latest.Before)) {
		return f.statusFromOldSpec(original, live, slices.DeleteFunc(carried, isMissing))
	}
	return status, "its status lacks what the steps take from the spec, and it cannot be told whether that was never written or has been deleted"
}

// statusFromOldSpec converts the live status beside the spec from the backup. Others have
// written some of the fields that come from there, and have the last word on those.
func (f Forward) statusFromOldSpec(original *conversion, live *jsontree.Node, written []objpath.Path) (_ *jsontree.Node, doubt string) {
	const cannotMerge = "its status was written between the two writes of its change, in a way that cannot be merged"
	input := cr.Assemble(original.before, original.input, live).Clone()
	for _, path := range written {
		setAt(input, path, nil)
	}
	c, faults := f.convert(Object{Live: input, Bridged: true, Progress: Done}, input, false)
	if faults != nil || !cr.Same(cr.Spec, c.after, original.after) {
		return live, cannotMerge
	}
	status := c.after.Clone()
	for _, path := range written {
		if !jsontree.Equal(status.Find(path), original.after.Find(path)) {
			return live, cannotMerge
		}
		setAt(status, path, live.Find(path))
	}
	return status, ""
}
