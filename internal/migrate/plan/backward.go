package plan

import (
	"strings"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/internal/ownership"
)

// Backward takes objects back to the CRD from before a run. It undoes the changes that the
// backup holds, and carries back what others have written since, or refuses.
type Backward struct {
	Strategy method.Strategy
	Facts    method.RollbackFacts
	// Upgraded is the schema in which the run stored objects.
	Upgraded *crd.Schema
	Run      Run
	// Finished is true if the run had finished, so that every object was in the new shape.
	Finished bool
	// Emitted holds the names of the objects of this kind that the run created.
	Emitted map[string]bool
	// Inverse is nil if the run's Migrations are not known.
	Inverse *Inverse
	// Force drops what has no way back.
	Force bool
	// IsNewShaped reports whether an object is known to have the shape that the run left.
	IsNewShaped func(live *jsontree.Node) bool
}

func createdSince() *problem.Fault {
	return problem.New(problem.CreatedSince, "it was created since the run began, and the old CRD may have no place for it").
		WithCure(cureByMigrations + "save it, delete it, roll back, and create it again in the old shape")
}

func editedSince() *problem.Fault {
	return problem.New(problem.EditedSince, "it was edited since the run, and a rollback would lose that").
		WithCure(cureByMigrations + "undo the edit, and roll back again")
}

// Plan returns the change that takes an object back.
func (b Backward) Plan(o Object) Change {
	link, _ := marks.ReadLink(cr.Annotation(o.Live, marks.MovedFromAnnotation).Text()) // the move reports a damaged one
	isCopy := link != nil && link.Run == b.Run.ID
	if isCopy || IsLeavingEmitted(o.Live) || b.Emitted[cr.Name(o.Live)] && IsUnedited(o.Live) {
		return Change{Write: newWrite(o.Live, o.Live), Effect: Unchanged, Saved: true} // it is deleted
	}
	if b.Strategy.Target == nil && b.Force {
		return Change{Write: newWrite(o.Live, o.Live), Effect: Unchanged, Saved: true} // its CRD stays
	}
	if b.Strategy.Target == nil {
		return failure(problem.New(problem.CreatedSince, "it was created since the run, which has created its CRD").
			WithCure("delete it; or keep it and the CRD, with --force"))
	}
	var carried *journal.Entry
	seemsCarried := false
	if o.History, carried = o.History.SplitUndoing(); carried != nil && o.Progress != Done {
		change, landed, ok := b.resumeCarry(o, carried)
		if ok {
			return change
		}
		if landed {
			o.Progress, seemsCarried = Done, true
		}
	}
	u := &undoing{Backward: b, Object: o, object: withoutCheck(o.Live).Clone()}
	if seemsCarried { // the old CRD's webhook may have done that, and not the rollback
		if doubt := u.restoreRemovedIfBack(); doubt != nil {
			return failure(doubt)
		}
	}
	original, fault := u.undo()
	if change, ok := u.carry(fault, carried); ok {
		return change
	}
	if fault != nil {
		return Change{Effect: Failed, Faults: problem.Faults{b.withOwnCure(fault)}, Warnings: u.warnings()}
	}
	change := Change{Write: newWrite(o.Live, u.object), Saved: true, Warnings: u.warnings()}
	// An object that the run has taken back may say another version than etcd holds it in.
	change.Force = b.Strategy.ForceWrite && o.Progress != Done && original != o.Live
	if change.Rewrites() || change.Force || HasStaleOwners(b.Strategy.Target, o.Live) || u.isUnedited() {
		change.Owners = func(object *jsontree.Node) (ownership.Entries, error) {
			return ownership.Restore(original, object, func(apiVersion string) bool { return !b.Strategy.Drops(cr.VersionIn(apiVersion)) })
		}
	}
	if !change.Rewrites() && !change.Force && change.Owners != nil {
		if owners, err := change.Owners(o.Live); err == nil && owners.Equal(ownersOf(o.Live)) {
			change.Owners = nil
		}
	}
	return withEffect(change)
}

// withOwnCure leaves out the offer of -m where the Migrations have been tried.
func (b Backward) withOwnCure(f *problem.Fault) *problem.Fault {
	if b.Inverse != nil {
		f.Cure = strings.TrimPrefix(f.Cure, cureByMigrations)
	}
	return f
}

const cureByMigrations = "give the run's Migrations with -m; or "

// withEffect fills in what follows from the write of a change that goes back.
func withEffect(change Change) Change {
	change.Effect, change.NeedsBridge = change.effect(), change.Rewrites()
	if paths := reshaped(change.Current, change.Want); len(paths) > 0 {
		change.Blame = func() *problem.Fault {
			return problem.New(problem.OldWriter, "%s keeps writing the new shape", writerOf(change.Current, paths)).WithCure("stop it, and roll back again")
		}
	}
	return change
}

// reshaped returns what a change takes from an object, if it does more than drop fields.
func reshaped(before, after *jsontree.Node) (paths []objpath.Path) {
	if before, after = cr.Content(before), cr.Content(after); setsAField(before, after) {
		for _, d := range jsontree.Diff(before, after) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// OriginalVersion returns the version in which an entry's object was stored before a run.
func OriginalVersion(record *journal.Record, e *journal.Entry) string {
	if record.Private && e.Stored == nil {
		return cr.Version(e.Before)
	}
	return crd.StorageVersion(record.Old)
}

// oldSchema returns the old CRD's for a version, or for one that it lacks, that of its storage version.
func (b Backward) oldSchema(version string) *crd.Schema {
	if b.Strategy.Drops(version) {
		version = b.Strategy.Version
	}
	return b.Facts.OldSchemas.Get(crd.GroupKind(b.Strategy.Target).WithVersion(version))
}

// versionsDiffer reports whether the run's versions differ in more than their names.
func (b Backward) versionsDiffer() bool {
	record := b.Facts.Record
	return record.Private || record.Hosted || bridge.HasWebhook(record.Old.Spec) || bridge.HasWebhook(record.Target.Spec)
}
