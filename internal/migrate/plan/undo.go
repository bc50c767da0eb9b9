package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/admit"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// undoing is one object on its way back.
type undoing struct {
	Backward
	Object
	// object starts as the live one, and ends as what is to be written.
	object *jsontree.Node
	// pruned holds the fields of the status that another CRD has pruned, and reset those
	// whose later values have no way back. Both get the backup's values.
	pruned, reset []objpath.Path
}

// undo changes u.object, and returns the object whose field owners it gets.
func (u *undoing) undo() (original *jsontree.Node, fault *problem.Fault) {
	if fault := u.checkPruned(); fault != nil {
		return nil, fault
	}
	entries := u.History.Entries
	switch {
	case u.Progress == Done:
		return u.Live, u.fitOld(u.originalContent())
	case len(entries) == 0:
		return u.Live, u.leave()
	}
	if known := uneditedSpec(u.Object); known != nil && (known != u.History.Latest().Before || u.Run.mayBePruned(u.Object)) {
		u.object = cr.WithSpec(u.object, known.Clone())
	}
	for _, e := range slices.Backward(entries) {
		if fault := u.undoEntry(e); fault != nil {
			return nil, fault
		}
	}
	original = entries[0].Original()
	cr.SetVersion(u.object, OriginalVersion(u.Facts.Record, entries[0]))
	return original, u.fitOld(u.originalContent())
}

// originalContent returns the object from before the run, or nil if the backup has none that old.
func (u *undoing) originalContent() *jsontree.Node {
	if len(u.History.Entries) == 0 || !cr.UntouchedSince(u.History.Entries[0].Before, u.Run.Since) {
		return nil
	}
	return u.History.Entries[0].Original()
}

// isUnedited reports whether the object is as the run left it, so that its owners can be too.
func (u *undoing) isUnedited() bool {
	latest := u.History.Latest()
	return latest != nil && u.Progress != Done && !cr.SameRevision(latest.Before, u.Live) && cr.Same(cr.Content, latest.Meant(), u.Live)
}

// leave judges an object that the run has not backed up, and so has not written.
func (u *undoing) leave() *problem.Fault {
	if cr.UntouchedSince(u.Live, u.Run.Since) {
		return nil
	}
	version := cr.Version(u.Live)
	wasStored := slices.Contains(u.Facts.Record.Old.Status.StoredVersions, version)
	// After a finished run, only what the new CRD had no place for is known to be in the old shape.
	mayBeNewShape := u.Finished && len(admit.Lost(u.Upgraded, cr.Spec(u.Live))) == 0
	if mayBeNewShape || !wasStored && u.versionsDiffer() {
		return createdSince()
	}
	if !u.versionsDiffer() {
		cr.SetVersion(u.object, u.Strategy.Version)
	}
	return u.fitOld(nil)
}

// fitOld sees to it that the old CRD hides nothing of u.object which it did not hide of the
// original. That may be nil.
func (u *undoing) fitOld(original *jsontree.Node) *problem.Fault {
	if original != nil && cr.Same(cr.Content, original, u.object) {
		return nil
	}
	old := u.oldSchema(cr.Version(u.object))
	if fault := u.renameBack(u.renamesTo(cr.Version(u.object)), u.object, u.History.Latest()); fault != nil {
		return fault
	}
	for _, path := range newData(u.object, old, u.Upgraded) {
		switch {
		case jsontree.Equal(original.Find(path), u.object.Find(path)):
		case inStatus(path):
			u.reset = append(u.reset, path)
			setAt(u.object, path, nil)
		case original == nil && u.mayBeCreatedSince():
			return createdSince()
		default:
			return editedSince()
		}
	}
	return u.keepValid(old, original)
}

func (u *undoing) mayBeCreatedSince() bool {
	if len(u.History.Entries) == 0 {
		return u.Progress != Done
	}
	return cr.Generation(u.History.Entries[0].Before) == 1
}

// keepValid refuses a spec, and resets a status, that an edit has made invalid under the old CRD.
func (u *undoing) keepValid(old *crd.Schema, original *jsontree.Node) *problem.Fault {
	if original == nil {
		return nil
	}
	faultsOf := func(object *jsontree.Node) int { return len(admit.Judge(old, object.Map(), admit.Update).Errors) }
	before := faultsOf(original)
	if faultsOf(u.object) <= before {
		return nil
	}
	u.object = cr.Assemble(u.object, u.object, original)
	u.reset = append(u.reset, objpath.Of("status"))
	if faultsOf(u.object) > before {
		return editedSince()
	}
	return nil
}

// checkPruned refuses an object that has lost to another CRD what the backup cannot supply.
func (u *undoing) checkPruned() *problem.Fault {
	if !u.Run.mayBePruned(u.Object) || u.Run.isChecked(u.Object) {
		return nil
	}
	old := u.oldSchema(cr.Version(u.Live))
	for _, path := range traces(u.Object, u.Live, old, u.Upgraded) {
		switch {
		case inStatus(path) && u.History.Latest() != nil:
			u.pruned = append(u.pruned, path)
		case uneditedSpec(u.Object) == nil || u.Progress == Done:
			return u.Run.inDoubt(u.Object, path.String()+causePruned)
		}
	}
	if u.Progress != Done && prunedBeforeBackup(u.Object, u.Strategy.Steps, old, u.Upgraded) {
		return u.Run.inDoubt(u.Object, causeNoBackup)
	}
	return nil
}

func (u *undoing) warnings() problem.Faults {
	_, warnings := restorePruned(u.Object)
	for _, path := range slices.Concat(u.pruned, u.reset) {
		warnings = append(warnings, statusReset(path))
	}
	return warnings
}

func statusReset(path objpath.Path) *problem.Fault {
	return problem.New(problem.StatusReset, "%s has changed or been pruned since the backup, with no way back, and gets the backup's value", path.Pattern()).
		WithCure("its operator writes the status anew")
}
