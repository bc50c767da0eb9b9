package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// finish installs the target. If the watch sees a write in the wrong shape before that is in
// force, or is cut, the bridge comes back and the run is not done.
func (u *crdUpgrade) finish(ctx context.Context, late *lateWrites) (done bool, _ error) {
	u.progress(PhaseFinish, u.crd.Name, 0, 0)
	// From here on others can write the objects under the target, so that a difference
	// from the backup no longer means a change half made.
	if err := u.direction.verified(ctx, u.crd.Live()); err != nil {
		return false, err
	}
	if stored := u.strategy.StoredVersions; stored != nil {
		if err := u.crd.SetStoredVersions(ctx, stored); err != nil {
			return false, err
		}
	}
	sawAll, err := u.crd.InstallWatched(ctx, install.Target, u.strategy.TargetSpec(u.crd.Live()), u.direction.label, late.watch)
	late.stop()
	switch {
	case err != nil:
		return false, err
	case (sawAll || late.watch == nil) && !late.old.any():
		return true, u.sweep(ctx, late.untidy)
	}
	if err := u.saveLateWrites(ctx, late.oldShaped); err != nil {
		return false, err
	}
	if err := u.needBridge(ctx); err != nil {
		return false, err
	}
	return false, u.namePrunedWrites(ctx, late)
}

// finishCreated is the finish for a CRD that the run creates, or has created and now deletes.
func (u *crdUpgrade) finishCreated(ctx context.Context) error {
	if u.strategy.Target != nil {
		return nil
	}
	if u.direction.isForced() && u.crd.HasObjects(ctx) {
		u.notes.Warn(problem.New(problem.EmitKept, "the run has created this CRD, and it stays, since it has objects that the run has not made"))
		return nil
	}
	return u.crd.DeleteIfEmpty(ctx)
}

// saveLateWrites backs them up as the watch saw them, and notes that the target has stood: a
// write under it may have pruned them, and then the backup alone has them.
func (u *crdUpgrade) saveLateWrites(ctx context.Context, seen map[journal.Key]*jsontree.Node) error {
	var entries []*journal.Entry
	for _, object := range seen {
		entries = append(entries, &journal.Entry{Before: object, Later: u.results.stateOf(object).done})
	}
	if err := u.backup.Add(ctx, entries...); err != nil {
		return err
	}
	if err := u.intruders.notice(u.crd.Live()); err != nil {
		return err
	}
	return u.intruders.record(ctx)
}

// namePrunedWrites says whose late write it was that has left an object in doubt.
func (u *crdUpgrade) namePrunedWrites(ctx context.Context, late *lateWrites) error {
	pass, culprits := u.newPass(), late.old.culprits()
	for _, seen := range late.oldShaped {
		object, err := pass.endpoint.Get(ctx, seen)
		if err != nil {
			return err
		}
		if object == nil {
			continue
		}
		history, err := u.backup.History(ctx, object)
		if err != nil {
			return err
		}
		work, err := pass.planner.plan(ctx, object, nil, history, u.results.progressOf(object))
		if err != nil {
			return err
		}
		if culprit := culprits[cr.Name(object)]; culprit != nil && work.Faults != nil && work.Faults[0].Code == problem.InDoubt {
			u.notes.Fail(problem.New(problem.OldWriter, "%s, and a write under the %s CRD has pruned what it wrote last; the backup has that", culprit.Cause, u.direction.targetName()).
				WithCure("stop that writer; %s", work.Faults[0].Cure), cr.Name(object))
		}
	}
	return nil
}

// sweep writes once more the objects that got a dropped field back at the last moment. The
// target hides that field, and any write now takes it out of etcd.
func (u *crdUpgrade) sweep(ctx context.Context, untidy map[journal.Key]*jsontree.Node) error {
	pass := u.newPass()
	pass.takesNewShape = true
	for _, known := range untidy {
		object, err := pass.endpoint.Get(ctx, known)
		if err != nil {
			return u.replacedOr(ctx, err)
		}
		if object == nil {
			continue
		}
		plans, err := pass.prepare(ctx, kube.Page{Items: []*jsontree.Node{object}})
		if err != nil {
			return err
		}
		for _, work := range plans {
			work.Force = true
			if err := pass.write(ctx, work); err != nil {
				return err
			}
		}
	}
	return nil
}
