package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/install"
)

// Backup returns the run's, which for a new run has no part yet.
func (r *Run) Backup() *backup.Run { return r.backup }

// Store returns where that is.
func (r *Run) Store() backup.Store { return r.store }

func (r *Run) use(b *backup.Run) {
	b.Guard(r.confirmLocks)
	r.backup = b
}

// followMark turns to the store in which a CRD's mark says that its backup is.
func (r *Run) followMark(c *install.CRD) error {
	switch mark := c.Mark(); {
	case mark == nil || mark.ID == "" || r.BackupDir != "":
	case mark.Namespace != "":
		r.store = backup.Secrets{Client: r.Client, Namespace: mark.Namespace}
	default:
		return fmt.Errorf("the run on %s keeps its backup in files: pass --backup-dir %s", c.Name, mark.BackupDir)
	}
	return nil
}

func (r *Run) missingBackup(c *install.CRD) error {
	mark := c.Mark()
	return fmt.Errorf("the backup of run %s on %s is not in %s; it was written to %s", mark.ID, c.Name, r.store,
		cmp.Or(mark.BackupDir, "Secrets in namespace "+mark.Namespace))
}

// Resume makes this the unfinished run that a CRD's mark names.
func (r *Run) Resume(ctx context.Context, c *install.CRD) error {
	if err := r.followMark(c); err != nil {
		return err
	}
	runs, err := backup.Runs(ctx, r.store)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(runs, func(b *backup.Run) bool { return b.ID == c.Mark().ID })
	if i < 0 || !runs[i].Has(backup.KindCRD, c.Name) {
		return r.missingBackup(c)
	}
	r.use(runs[i])
	return nil
}

// ResumeUnmarked looks for an unfinished run whose mark has gone from its CRD, as it does when
// someone replaces the CRD with its annotations. It reports whether this is now that run.
func (r *Run) ResumeUnmarked(ctx context.Context, unmarked []*install.CRD) bool {
	if len(unmarked) == 0 {
		return false
	}
	runs, _ := backup.Runs(ctx, r.store) // the check reports a store that cannot be used
	for _, c := range unmarked {
		i := slices.IndexFunc(runs, func(b *backup.Run) bool { return wasOn(ctx, b, c) })
		if i >= 0 && runs[i].IsOpen() && runs[i].Has(backup.KindObjects, c.Name) {
			r.use(runs[i])
			return true
		}
	}
	return false
}

// wasOn reports whether a run found this very CRD, and not one of that name in another cluster.
func wasOn(ctx context.Context, b *backup.Run, c *install.CRD) bool {
	uid, _ := b.UID(ctx, c.Name)
	return uid == c.Live().UID
}

// ResumeLast makes this the last run that changed a CRD, finished or not.
func (r *Run) ResumeLast(ctx context.Context, c *install.CRD) error {
	if err := r.followMark(c); err != nil {
		return err
	}
	runs, err := backup.Runs(ctx, r.store)
	if err != nil {
		return err
	}
	mark := c.Mark()
	isLast := func(b *backup.Run) bool {
		switch {
		case !b.Has(backup.KindCRD, c.Name):
			return false
		case c.Live() == nil, mark != nil && b.ID == mark.ID:
			return true
		}
		// A newer run than the mark's was rolled back. One with no mark was too, or was killed
		// before it changed anything, or has had its CRD replaced.
		isNewer := mark == nil || mark.State == marks.Finished && b.ID > mark.ID && b.Has(backup.KindUndone, "")
		return isNewer && wasOn(ctx, b, c)
	}
	if i := slices.IndexFunc(runs, isLast); i >= 0 {
		r.use(runs[i])
		return nil
	}
	if mark != nil && mark.ID != "" {
		return r.missingBackup(c)
	}
	return fmt.Errorf("no run that changed this cluster's %s has its backup in %s: check the CRD's name, and -n or --backup-dir", c.Name, r.store)
}

// DiscardBackup deletes that of a run which has changed nothing.
func (r *Run) DiscardBackup(ctx context.Context) error {
	discarded := r.backup
	r.use(backup.NewRun(r.store))
	return discarded.Discard(ctx)
}

// PruneBackups deletes those of older runs.
func (r *Run) PruneBackups(ctx context.Context) error {
	uids := map[string]types.UID{}
	for _, c := range r.crds {
		if c.Live() != nil {
			uids[c.Name] = c.Live().UID
		}
	}
	return backup.Prune(ctx, r.store, uids)
}
