package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
)

// Rollback undoes the whole of the last run that changed the named CRD, finished or
// not, with all the other CRDs of that run. It refuses, before it changes anything,
// if an object has been edited or created since. After any failure, calling it again
// goes on from there. The report is nil only if the options are wrong or there is no cluster.
func Rollback(ctx context.Context, config *rest.Config, crdName string, options Options) (*Report, error) {
	return rollBack(ctx, config, crdName, options, "")
}

// rollback is one call of Rollback.
type rollback struct {
	*session
	undos []*undo
	// finished is true if the run had finished.
	finished bool
	// resumed is true if an earlier rollback of it did not.
	resumed bool
	// emitted holds the paths of the objects that it created.
	emitted map[string]bool
}

// rollBack undoes the run with an ID, or with none, the last.
func rollBack(ctx context.Context, config *rest.Config, name string, options Options, id string) (*Report, error) {
	s, err := newSession(ctx, config, options)
	if err != nil {
		return nil, err
	}
	r := &rollback{session: s, emitted: map[string]bool{}}
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err = r.run(running, cancel, name, id)
	if cleanUpErr := r.cleanUp(ctx); err == nil {
		err = cleanUpErr
	}
	success := RolledBack
	if !r.dirty {
		success = UpToDate
	}
	report := r.newReport(success, err)
	for _, u := range r.undos {
		report.CRDs = append(report.CRDs, u.describe())
		u.tally.addTo(report, u.name)
	}
	return report, reportError(report, err)
}

func (r *rollback) run(ctx context.Context, lost func(error), name, id string) error {
	named := r.newInstaller(name)
	if err := r.findRun(ctx, named, id); err != nil {
		return err
	}
	if err := r.load(ctx, named); err != nil {
		return err
	}
	if r.backup.Has(backup.KindUndone, "") && !r.resumed {
		r.undos = nil
		return r.takeLock(ctx, named, lost) // which clears one that a kill left
	}
	for _, u := range r.undos {
		if err := r.takeLock(ctx, u.installer, lost); err != nil {
			return err
		}
	}
	for _, u := range r.undos {
		if err := u.check(ctx); err != nil {
			return err
		}
	}
	if err := r.problems(); err != nil {
		return err
	}
	for _, phase := range []func(context.Context) error{r.begin, r.restoreOthers, r.restoreObjects, r.restoreCRDs, r.end} {
		if err := phase(ctx); err != nil {
			return err
		}
		if err := r.problems(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollback) problems() error {
	if r.tally.hasProblems() || slices.ContainsFunc(r.undos, func(u *undo) bool { return u.tally.hasProblems() }) {
		return errProblems
	}
	return nil
}

func (r *rollback) findRun(ctx context.Context, named *installer, id string) error {
	if err := named.lock.Await(ctx); err != nil {
		return err
	}
	if err := named.load(ctx); err != nil {
		return err
	}
	if err := r.followMark(named); err != nil {
		return err
	}
	runs, err := backup.Runs(ctx, r.store)
	if err != nil {
		return err
	}
	mark := named.mark
	for _, run := range runs {
		// A newer run than the mark's was rolled back, or was killed before it changed anything.
		chosen := mark == nil || run.ID == mark.ID || mark.State == marks.Finished && run.ID > mark.ID && run.Has(backup.KindUndone, "")
		if run.Has(backup.KindCRD, named.name) && (id == "" && chosen || run.ID == id) {
			r.backup, r.finished = run, run.Has(backup.KindEnd, "")
			return nil
		}
	}
	if mark != nil && mark.ID != "" {
		return missingBackup(named, r.store)
	}
	return fmt.Errorf("no run that changed %s has its backup in %s: check the CRD's name, and -n or --backup-dir", named.name, r.store)
}

// load reads the whole backup, so that any damage shows before a change is made.
func (r *rollback) load(ctx context.Context, named *installer) error {
	err := r.backup.Each(ctx, func(part *backup.Part) {
		i := slices.IndexFunc(r.undos, func(u *undo) bool { return u.name == part.CRD })
		if i < 0 && part.Record != nil {
			in := named
			if part.CRD != named.name {
				in = r.newInstaller(part.CRD)
			}
			i, r.undos = len(r.undos), append(r.undos, &undo{installer: in, r: r, index: backup.NewIndex(r.backup, part.CRD), tally: newTally()})
		}
		if i >= 0 {
			r.undos[i].take(part)
		}
	})
	if err != nil {
		return err
	}
	for _, u := range r.undos {
		if u.installer != named {
			if err := errors.Join(u.lock.Await(ctx), u.load(ctx)); err != nil {
				return err
			}
		}
		if u.record.Old == nil && u.live != nil && u.live.DeletionTimestamp != nil {
			u.live = nil // a killed rollback has deleted it
		}
		switch mark := u.mark; {
		case mark == nil || mark.ID < r.backup.ID:
		case mark.ID > r.backup.ID && !r.backup.Has(backup.KindUndone, ""):
			return fmt.Errorf("%s was part of run %s, and a later run has changed it since: roll that back first", u.name, r.backup.ID)
		case mark.ID > r.backup.ID:
		case mark.State == marks.Finished && !r.finished:
			return fmt.Errorf("the backup in %s is damaged: its last parts are missing", r.backup)
		default:
			r.stopped, r.exempts = mark.Stopped, r.exempts || mark.Exempts
			r.resumed = r.resumed || mark.State == marks.RollingBack
		}
	}
	r.dirty = r.resumed
	return nil
}

func (r *rollback) begin(ctx context.Context) error {
	r.dirty, r.exempts = true, r.exempts || r.BypassWebhooks
	var crds []*definition
	for _, u := range r.undos {
		if crds = append(crds, u.record.Target); u.live != nil {
			if err := u.setMark(ctx, r.newMark(marks.RollingBack), false, nil); err != nil {
				return err
			}
		}
	}
	if r.BypassWebhooks {
		return r.exempt(ctx, crds)
	}
	return nil
}

// restoreObjects first deletes the emitted objects, whose kind may be among those
// that are about to go unserved.
func (r *rollback) restoreObjects(ctx context.Context) error {
	for _, u := range r.undos {
		if err := u.eachPart(ctx, u.emitting, func(part *backup.Part) error { return u.deleteEmitted(ctx, part) }); err != nil {
			return err
		}
	}
	return together(r.undos, func(u *undo) error { return u.restore(ctx) })
}

func (r *rollback) restoreCRDs(ctx context.Context) error {
	return together(r.undos, func(u *undo) error { return u.restoreCRD(ctx) })
}

// restoreOthers puts back the owner references that the run changed.
func (r *rollback) restoreOthers(ctx context.Context) error {
	for _, u := range r.undos {
		err := u.eachPart(ctx, u.owning, func(part *backup.Part) error {
			return together(part.Owned, func(o backup.Owned) error {
				return r.repoint(ctx, o, u.tally, func(owner string) string { return o.APIVersions[owner] })
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rollback) end(ctx context.Context) error {
	if err := errors.Join(r.unexempt(ctx), r.restart(ctx)); err != nil {
		return err
	}
	if _, err := r.backup.Add(ctx, backup.Part{Kind: backup.KindUndone}); err != nil {
		// A backup that takes no more parts may be just why the run is being undone.
		r.tally.warn(&fault{code: "BackupFailed", cause: "the rollback is done, but cannot be noted: " + err.Error()})
	}
	return together(r.undos, func(u *undo) error {
		if u.record.Old == nil || u.live == nil {
			return nil
		}
		mark, _ := marks.ReadRun(u.record.Old.Annotations) // the run has read it once
		return u.setMark(ctx, mark, true, u.record.Old.ManagedFields)
	})
}
