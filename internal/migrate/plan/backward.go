package plan

import (
	"cmp"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Backward takes objects back to the CRD from before a run. It undoes the changes that the
// backup holds, and carries back what others have written since, or refuses.
type Backward struct {
	Strategy method.Strategy
	Facts    method.RollbackFacts
	Run      Run
	// Emitted holds the names of the objects of this kind that the run created.
	Emitted map[string]bool
	// Inverse is nil if the run's Migrations are not known.
	Inverse *Inverse
	// Force drops what has no way back.
	Force bool
	// Finished is true if the upgrade has ended, and handed its objects back to their owners.
	Finished bool
	// Since is the objects' resourceVersion before an earlier rollback changed any, or nil if there was none.
	Since *string
}

func (b Backward) createdSince() *problem.Fault {
	return problem.New(problem.CreatedSince, "it was created since the run began, and the old CRD may have no place for it").
		WithCure("%s", b.offerOfMigrations()+"save it, delete it, roll back, and create it again in the old shape")
}

func (b Backward) editedSince() *problem.Fault {
	return problem.New(problem.EditedSince, "it was edited since the run, and a rollback would lose that").
		WithCure("%s", b.offerOfMigrations()+"undo the edit, and roll back again")
}

// Plan returns the change that takes an object back.
func (b Backward) Plan(o Object) Change {
	link, _ := marks.ReadLink(cr.Annotation(o.Live, marks.MovedFromAnnotation).Text()) // the move reports a damaged one
	isCopy := link != nil && link.Run == b.Run.ID
	switch {
	case isCopy, IsLeavingEmitted(o.Live), b.Emitted[cr.Name(o.Live)] && IsUnedited(o.Live): // it is deleted
		return unchanged(o.Live)
	case o.History.Restored, b.Strategy.Target == nil && b.Force: // its CRD stays
		return unchanged(o.Live)
	case b.Strategy.Target == nil:
		return failure(problem.New(problem.CreatedSince, "it was created since the run, which has created its CRD").
			WithCure("delete it; or keep it and the CRD, with --force"))
	}
	j := judge{b.Run, b.Strategy, b.Facts.UpgradedSchema, b.oldSchema(b.Strategy.Version)}
	if o.Confirming {
		change := j.confirm(o, o.History.Undoing)
		if change.Faults == nil && change.Owners == nil && HasStaleOwners(b.Strategy.Target, o.Live) {
			change.Owners = undoing{Backward: b, Object: o}.ownersFor(change.Write, origin{object: o.Live}, carried{})
		}
		return change
	}
	if b.isAsBefore(o) {
		return unchanged(o.Live)
	}
	if b.mayBePruned(o) {
		return failure(b.Run.inDoubt(causeReplaced))
	}
	from, doubt := j.rewind(o, o.History.Undoing)
	if doubt != nil {
		return failure(doubt)
	}

	u := undoing{Backward: b, Object: o, isChecked: from.isChecked || from.begun || b.Force}
	u.Force = b.Force || from.begun && from.entry.Forced
	u.isWhole = from.isChecked || from.entry != nil && from.entry.Checked
	u.isEdited = from.isEdited && from.begun
	c := u.goBack(from.object)
	if from.begun && !from.isEdited && from.entry != nil { // what is under way ends as the journal has it
		t := j.transitionOf(from.entry)
		c.after, c.faults = t.advance(statusPart, t.advance(mainPart, from.object)), nil
	}
	if c.faults != nil {
		return failure(c.faults...)
	}
	change := j.change(o, from, u.withNewestDropped(c, from.object))
	change.Warnings, change.Dropped = append(change.Warnings, c.warnings...), c.dropped
	change.Warnings = append(change.Warnings, b.lostSince(o, from)...)
	change.Force = b.Strategy.ForceWrite && !cr.UntouchedSince(o.Live, b.Run.Since)
	change.Owners = u.ownersFor(change.Write, from, c)
	change.Effect = change.effect()
	change.Entry.Undoes, change.Entry.Later, change.Entry.Forced = true, true, len(c.dropped) > 0
	change.Entry.Checked = u.isWhole
	change.IsHalfWritten = change.IsHalfWritten || !from.isWritten && u.mayBeHalfWritten(o.Live)
	change.EntryIsOptional = c.origin == nil && !u.isWhole
	return change
}

// lostSince names the values of the spec that an edit has taken since the upgrade. They stay gone, as if that was meant.
func (b Backward) lostSince(o Object, from origin) (warnings problem.Faults) {
	if !b.Finished || from.begun || b.Facts.Replaced || o.History.Replaced {
		return nil
	}
	for _, loss := range Losses(o.History.Latest(), o.Live) {
		if !loss.IsCertain && !inStatus(loss.Path) {
			warnings = append(warnings, problem.New(problem.ValueLost, "the run wrote %s, and a later write has removed it, so it does not come back in the old shape", loss.Path).
				WithCure("unless that was meant, set it again from Git or from the run's backup; an operator that does not know a field removes it"))
		}
	}
	return warnings
}

// isAsBefore is true for an object that nobody has written since the run began, and that etcd has in another of the old
// CRD's stored versions. Any write would take it through the Migrations, which may be just why the run has failed.
func (b Backward) isAsBefore(o Object) bool {
	version := cr.Version(o.Live)
	return version != b.Strategy.Version && slices.Contains(b.Strategy.Target.Status.StoredVersions, version) && cr.UntouchedSince(o.Live, b.Run.Since)
}

// mayBePruned leaves the objects of a finished upgrade to goBack, since their owners may have edited them as they like.
func (b Backward) mayBePruned(o Object) bool {
	if len(o.History.Undoing) > 0 {
		return b.Run.mayBePruned(o, o.History.Undoing)
	}
	isInOwnersHands := b.Finished && b.Since == nil
	return !isInOwnersHands && !b.Force && b.Run.mayBePruned(o, o.History.Entries)
}

// ownersFor returns Write.Owners, or nil if the field owners are right.
func (u undoing) ownersFor(w Write, from origin, c carried) func(*jsontree.Node) (managedfields.Entries, error) {
	isStale := HasStaleOwners(u.Strategy.Target, u.Live)
	if c.origin != nil {
		if !w.Rewrites() && !isStale {
			return nil
		}
		return u.carriedOwners(from.object, c)
	}
	original := cmp.Or(c.original, from.object)
	owners := func(object *jsontree.Node) (managedfields.Entries, error) {
		restored, err := managedfields.Restore(original, object, func(apiVersion string) bool { return !u.Strategy.Drops(cr.VersionIn(apiVersion)) })
		return restored.WithoutField(fieldpath.MakePathOrDie(bridge.StoredAsField)), err // a client may have written it back
	}
	// The upgrade may have changed nothing but the owners.
	isUnedited := c.original != nil && !u.IsOwn && cr.Same(cr.Content, c.original, u.Live)
	if w.Rewrites() || isStale {
		return owners
	}
	if want, err := owners(u.Live); !isUnedited || err == nil && want.Equal(ownersOf(u.Live)) {
		return nil
	}
	return owners
}

// offerOfMigrations starts a cure, unless the Migrations have been tried.
func (b Backward) offerOfMigrations() string {
	if b.Inverse != nil {
		return ""
	}
	return "give the run's Migrations with -m; or "
}

// oldSchema returns the old CRD's for a version, or for one that it lacks, that of its storage version.
func (b Backward) oldSchema(version string) *crd.Schema {
	if b.Strategy.Drops(version) {
		version = b.Strategy.Version
	}
	return b.Facts.OldSchemas.Get(crd.GroupKind(b.Strategy.Target).WithVersion(version))
}

// versionsDiffer reports whether the run's versions differ in more than their names.
func versionsDiffer(record *journal.Record) bool {
	return record.Converts || record.Hosted || bridge.HasWebhook(record.Old.Spec) || bridge.HasWebhook(record.Target.Spec)
}
