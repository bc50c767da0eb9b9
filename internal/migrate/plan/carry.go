package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// An object that was edited or created since a run is carried back: the inverse steps run on it
// as it is. The backup gets an entry first, which holds what --force drops, and tells a resumed
// rollback that the steps must not run a second time.

// carry returns the change for an object that undo, which has ended with fault, cannot take back
// whole. saved is the entry of an earlier attempt that is not known to have landed, or nil.
func (u *undoing) carry(fault *problem.Fault, saved *journal.Entry) (_ Change, ok bool) {
	isNew := u.isNewShaped(saved)
	isRefused := fault != nil && (fault.Code == problem.EditedSince || fault.Code == problem.CreatedSince)
	isNeeded := isRefused || fault == nil && isNew && (u.hasEditedSpec() || len(u.reset) > 0 || u.hasOwnersElsewhere(u.Live))
	if !isNeeded || !u.canCarry(cr.Version(u.Live)) {
		return Change{}, false
	}
	live, _ := restorePruned(u.Object)
	if doubt := u.doubtAbout(u.Object, live); doubt != nil {
		return failure(doubt), true
	}
	live = withoutCheck(live).Clone()
	for _, path := range u.pruned {
		setAt(live, path, u.History.Latest().Meant().Find(path))
	}
	if u.Progress != Done {
		u.completeForCarry(live)
	}
	u.reset, u.object = nil, live
	if doubt := u.restoreRemovedIfBack(); doubt != nil {
		return failure(doubt), true
	}
	c := u.carryBack(live)
	if c.faults == nil && !isNew && u.altersOldShape(live, c.after) {
		return Change{}, false
	}
	if c.faults != nil {
		return Change{Effect: Failed, Faults: c.faults}, true
	}
	change := Change{Write: newWrite(u.Live, c.after), Warnings: append(u.warnings(), c.warnings...), Dropped: c.dropped}
	change.Force = u.Strategy.ForceWrite && u.Progress != Done
	if change.Rewrites() || HasStaleOwners(u.Strategy.Target, u.Live) {
		change.Owners = u.carriedOwners(u.Live, c)
	}
	change.Entry = &journal.Entry{Before: u.Live, After: c.after, Later: true, Undoes: true}
	change.Saved = !change.Rewrites() || saved != nil && cr.SameRevision(saved.Before, u.Live) && cr.Same(cr.Content, saved.After, c.after)
	return withEffect(change), true
}

// isNewShaped reports whether the object is known to be in the shape that the run has given it.
func (u *undoing) isNewShaped(saved *journal.Entry) bool {
	switch {
	case u.Progress >= Begun:
		return false
	case saved != nil && u.Progress != Refused && cr.Generation(saved.Before) != cr.Generation(u.Live):
		return false
	case u.Progress == Untried && u.mayBeRestored():
		return false
	}
	return u.IsNewShaped != nil && u.IsNewShaped(u.Live)
}

// mayBeRestored is true after a write of the rollback whose reply was lost.
func (u *undoing) mayBeRestored() bool {
	if len(u.History.Entries) == 0 {
		return false
	}
	original, meant := u.History.Entries[0].Original(), u.History.Latest().Meant()
	hasGoneBack := cr.Version(u.Live) != cr.Version(meant) || cr.Same(cr.Spec, u.Live, original) && !cr.Same(cr.Spec, original, meant)
	return IsMarked(u.Live) || hasGoneBack
}

// hasEditedSpec is also true of an object that the backup does not have. The stash is another version's spec.
func (u *undoing) hasEditedSpec() bool {
	latest := u.History.Latest()
	if latest == nil {
		return !cr.UntouchedSince(u.Live, u.Run.Since)
	}
	stashOf := func(object *jsontree.Node) *jsontree.Node { return cr.Annotation(object, engine.StashAnnotation) }
	return !jsontree.Equal(stashOf(u.Live), stashOf(latest.Meant())) || !cr.Same(cr.Spec, withoutDefaults(u.Upgraded, u.Live, latest.Meant()), latest.Meant())
}

// altersOldShape reports whether the inverse steps change a value that may be in the old shape already.
func (u *undoing) altersOldShape(live, after *jsontree.Node) bool {
	isAcross := cr.Version(live) != cr.Version(after)
	return !isAcross && slices.ContainsFunc(jsontree.Diff(cr.Spec(live), cr.Spec(after)), func(d jsontree.Change) bool {
		return d.Old != nil && u.Inverse.Old.Schema.Allows(d.Path, d.Old.Bytes())
	})
}
