package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// A carry takes up to three writes. Between them others may write the object, under any CRD.

// resumeCarry returns the change for an object whose carry has its entry. ok is false if that is
// to be planned anew, or has landed whole, which landed tells apart.
func (b Backward) resumeCarry(o Object, e *journal.Entry) (_ Change, landed, ok bool) {
	since := o
	since.History = o.History.With(e)
	live, warnings := restorePruned(since)
	if doubt := b.doubtAbout(since, live); doubt != nil {
		return failure(doubt), false, true
	}
	if !hasLanded(o, e) {
		return Change{}, false, false
	}
	change := b.completeCarry(o, e, live)
	change.Warnings = append(change.Warnings, warnings...)
	return change, true, change.Faults != nil || change.Writes()
}

// hasLanded reports whether the first write of a rollback's entry is known to have landed.
func hasLanded(o Object, e *journal.Entry) bool {
	switch {
	case o.Progress == Refused, cr.SameRevision(e.Before, o.Live):
		return false
	case o.Progress == Begun, cr.Version(e.Before) != cr.Version(o.Live):
		return true
	case cr.Same(cr.Spec, e.Before, e.After):
		return cr.Same(cr.Spec, e.After, o.Live)
	}
	return IsMarked(o.Live) && !IsMarked(e.Before) || cr.Same(cr.Spec, e.After, o.Live)
}

// completeCarry plans the writes that a carried object still lacks: those of its status and its
// owners. live is the object with what another CRD has pruned of its spec.
func (b Backward) completeCarry(o Object, e *journal.Entry, live *jsontree.Node) Change {
	if !b.canCarry(cr.Version(e.Before)) {
		return failure(editedSince())
	}
	u := &undoing{Backward: b, Object: o}
	u.Force = true // the spec is written, and the entry has what that has dropped
	before := withoutCheck(e.Before).Clone()
	u.completeForCarry(before)
	c := u.carryBack(before)
	if c.faults != nil {
		return failure(c.faults...)
	}
	live, owners := live.Clone(), ownersOf(o.Live)
	var warnings problem.Faults
	for _, path := range owners.OfStatusWrite().Absent(live) {
		if value := e.After.Find(path); value != nil {
			setAt(live, path, value)
			warnings = append(warnings, statusReset(path))
		}
	}
	hasNewData := slices.ContainsFunc(newData(live, b.Inverse.Old.Schema, b.Upgraded), inStatus)
	mayBeUnwritten := IsMarked(live) && !owners.WroteStatus()
	if hasNewData || mayBeUnwritten || cr.Same(cr.Status, live, e.Before) {
		if now := u.carryBack(cr.Assemble(e.Before, e.Before, live)); now.faults == nil {
			followStatus(live, c.after, now.after)
			live, warnings = cr.Assemble(live, live, now.after), append(warnings, now.warnings...)
		}
	}
	change := Change{Write: newWrite(o.Live, live), Warnings: warnings, Saved: true, Completes: true}
	if change.Rewrites() || IsMarked(o.Live) {
		change.Owners = b.carriedOwners(e.Before, c)
	}
	change.Effect, change.NeedsBridge = Changed, true
	return change
}

// followStatus gives a spec what the steps take there from a status that has been written since the
// carry. A value that is gone from the status stays, since the carry's own write may have taken it.
func followStatus(live, then, now *jsontree.Node) {
	for _, d := range jsontree.Diff(cr.Spec(then), cr.Spec(now)) {
		if d.New != nil {
			setAt(live, d.Path, d.New)
		}
	}
}
