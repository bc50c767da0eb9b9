package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// After a finished run, someone may put an older CRD back. Under it, any write to an object
// prunes the migrated fields. The backup of that run has them as they were then.

// recoverPruned returns an object with what the backup of the run before can bring back.
func (f Forward) recoverPruned(o Object, live *jsontree.Node) (*jsontree.Node, problem.Faults) {
	if len(f.Pruning) == 0 || o.History.Verified {
		return live, nil
	}
	r := recovery{Forward: f.forObject(live, false), live: live, object: live.Clone(), traces: ownersOf(live).OfOthers().Absent(live)}
	if e := o.Earlier; e != nil && cr.Version(e.Meant()) == cr.Version(live) {
		r.known = e.Meant()
		r.unedited = hasOwnSpec(e, live)
		r.restore()
	}
	if !o.Bridged && f.Facts.Returned {
		return r.object, nil // the live CRD hides these fields of every object
	}
	return r.object, r.warnings()
}

// recovery is that of one object.
type recovery struct {
	Forward
	// known is the object as the run before has left it, or nil.
	known, live *jsontree.Node
	// unedited is true if nobody has changed its spec since.
	unedited bool
	// traces are the fields that are gone although nobody has deleted them.
	traces []objpath.Path

	object   *jsontree.Node
	restored []objpath.Path
}

// isAtStake reports whether a field may have been pruned, and is still of use.
func (r *recovery) isAtStake(path objpath.Path) bool {
	isOfUse := r.Target.Schema.Keeps(path) || slices.ContainsFunc(r.Strategy.Steps.Sources, path.Overlaps)
	return isOfUse && returnedCRDs(r.Pruning).prune(path)
}

func (r *recovery) restore() {
	changes := jsontree.Diff(cr.Without(r.known, "metadata"), cr.Without(r.live, "metadata"))
	lost := slices.DeleteFunc(slices.Clone(changes), func(d jsontree.Change) bool {
		return d.New != nil || !slices.ContainsFunc(leaves(d.Path, d.Old), r.isAtStake) || !r.wasPruned(d.Path, changes)
	})
	if len(lost) == 0 {
		return
	}
	owners := ownersOf(r.live)
	for _, d := range changes {
		isOldDefault := d.Old == nil && returnedCRDs(r.Pruning).haveDefault(d.Path, d.New) && !r.Target.Schema.Keeps(d.Path)
		if isOldDefault && len(owners.ManagersOf(r.live, d.Path)) == 0 {
			setAt(r.object, d.Path, nil)
		}
	}
	for _, d := range lost {
		if !r.isWrittenAnew(d) {
			setAt(r.object, d.Path, d.Old)
			r.restored = append(r.restored, d.Path)
		}
	}
}

// wasPruned tells a field that a write has pruned from one that someone has deleted.
func (r *recovery) wasPruned(path objpath.Path, changes []jsontree.Change) bool {
	if r.unedited && !inStatus(path) {
		return true
	}
	if list := path.OutsideLists(); len(list) < len(path) {
		// An element leaves no trace in an atomic list, and is the same one only if nothing in the list is edited.
		isEdit := func(d jsontree.Change) bool {
			return d.Path.Under(list) && d.New != nil && (d.Old != nil || !returnedCRDs(r.Pruning).haveDefault(d.Path, d.New))
		}
		return !slices.ContainsFunc(changes, isEdit) && (r.Facts.Returned || slices.ContainsFunc(r.traces, r.isAtStake))
	}
	return slices.ContainsFunc(r.traces, path.Overlaps) || !isTracked(r.live) && r.Facts.Returned
}

// isWrittenAnew reports whether someone has since given a lost field's value in the old shape.
func (r *recovery) isWrittenAnew(d jsontree.Change) bool {
	if r.isFilledBySteps(d.Path) {
		return true
	}
	trial := r.object.Clone()
	setAt(trial, d.Path, d.Old)
	_, before := r.runSteps(r.object)
	_, after := r.runSteps(trial)
	return before == nil && after != nil
}

func (r *recovery) isFilledBySteps(path objpath.Path) bool {
	c, fault := r.runSteps(r.object)
	if fault != nil || c.after.Find(path) == nil {
		return false
	}
	return slices.ContainsFunc(leaves(path, c.after.Find(path)), func(leaf objpath.Path) bool {
		from, _ := c.origin(leaf)
		return len(from) > 0
	})
}

func (r *recovery) warnings() (warnings problem.Faults) {
	for _, path := range r.restored {
		f := problem.New(problem.Restored, "a write under an older CRD has pruned %s, and the backup of the run before supplies it", path.Pattern())
		if !r.unedited || inStatus(path) {
			f.Cause += "; the object has been written since that run, so the value may be outdated"
			f.Cure = "compare it with Git"
		}
		warnings = append(warnings, f)
	}
	for _, path := range r.traces {
		if r.isAtStake(path) && r.object.Find(path) == nil && !r.isFilledBySteps(path) && !r.isSuperseded(path) {
			warnings = append(warnings, problem.New(problem.DataDestroyed, "a write under an older CRD has pruned %s, and no backup has it", path.Pattern()).
				WithCure("set the value again, from Git or from a backup of the cluster"))
		}
	}
	return warnings
}

// isSuperseded is true of a field that the backup has, and that was not restored for a later value.
func (r *recovery) isSuperseded(path objpath.Path) bool {
	value := r.known.Find(path)
	return value != nil && !inList(path) && r.isWrittenAnew(jsontree.Change{Path: path, Old: value})
}
