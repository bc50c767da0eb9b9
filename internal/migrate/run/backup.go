package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Backup returns the run's, which for a new run has no part yet.
func (r *Run) Backup() *journal.Run { return r.backup }

// Store returns where that is.
func (r *Run) Store() journal.Store { return r.store }

func (r *Run) use(b *journal.Run) {
	b.Guard(r.confirmLocks)
	r.backup = b
}

// followMark turns to the store in which a CRD's mark says that its backup is.
func (r *Run) followMark(c *install.CRD) error {
	switch mark := c.Mark(); {
	case mark == nil || mark.ID == "" || r.BackupDir != "":
	case mark.Namespace != "":
		r.store = journal.Secrets{Client: r.Client, Namespace: mark.Namespace}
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
	runs, err := journal.Runs(ctx, r.store)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(runs, func(b *journal.Run) bool { return b.ID == c.Mark().ID })
	if i < 0 || !runs[i].Has(journal.KindCRD, c.Name) {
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
	runs, _ := journal.Runs(ctx, r.store) // the check reports a store that cannot be used
	for _, c := range unmarked {
		isUnfinished := func(b *journal.Run) bool { return b.IsOpen() && b.Has(journal.KindObjects, c.Name) }
		if !slices.ContainsFunc(runs, isUnfinished) {
			continue // the names tell that much, and no part need be read
		}
		i := slices.IndexFunc(runs, func(b *journal.Run) bool { return wasOn(ctx, b, c) })
		if i >= 0 && isUnfinished(runs[i]) {
			r.use(runs[i])
			return true
		}
	}
	return false
}

// wasOn reports whether a run found this very CRD, and not one of that name in another cluster.
func wasOn(ctx context.Context, b *journal.Run, c *install.CRD) bool {
	uid, _ := b.UID(ctx, c.Name)
	return uid == c.Live().UID
}

// ResumeLast makes this the last run that changed a CRD, finished or not.
func (r *Run) ResumeLast(ctx context.Context, c *install.CRD) error {
	if err := r.followMark(c); err != nil {
		return err
	}
	runs, err := journal.Runs(ctx, r.store)
	if err != nil {
		return err
	}
	mark := c.Mark()
	isLast := func(b *journal.Run) bool {
		switch {
		case !b.Has(journal.KindCRD, c.Name):
			return false
		case c.Live() == nil, mark != nil && b.ID == mark.ID:
			return true
		}
		// A newer run than the mark's was rolled back. One with no mark was too, or was killed
		// before it changed anything, or has had its CRD replaced.
		isNewer := mark == nil || mark.State == marks.Finished && b.ID > mark.ID && b.Has(journal.KindUndone, "")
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
	r.use(journal.NewRun(r.store))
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
	return journal.Prune(ctx, r.store, uids)
}

// LastFinished returns the mark of the last run that finished on a CRD and still stands, or nil.
// Where the CRD has lost its mark, the backups tell.
func (r *Run) LastFinished(ctx context.Context, c *install.CRD) (*marks.Run, error) {
	if c.Mark() != nil || c.Live() == nil {
		return c.Mark(), nil
	}
	runs, _ := journal.Runs(ctx, r.store) // the check reports a store that cannot be used
	for _, b := range runs {
		if b.Has(journal.KindCRD, c.Name) && b.Has(journal.KindEnd, "") && !b.Has(journal.KindUndone, "") && wasOn(ctx, b, c) {
			return b.Mark(ctx, c.Name)
		}
	}
	return nil, nil
}

// BackupOf returns that of the run which a mark names, or nil if it is gone.
func (r *Run) BackupOf(ctx context.Context, mark *marks.Run) (*journal.Run, error) {
	store := r.store
	if r.BackupDir == "" && mark.Namespace != "" {
		store = journal.Secrets{Client: r.Client, Namespace: mark.Namespace}
	}
	runs, err := journal.Runs(ctx, store)
	if i := slices.IndexFunc(runs, func(b *journal.Run) bool { return b.ID == mark.ID }); i >= 0 {
		return runs[i], nil
	}
	return nil, err
}

// Reading returns a run that reads another's backup, and the CRDs, for itself. It takes no lock.
func (r *Run) Reading(b *journal.Run) *Run {
	other := *r
	other.crds, other.locks, other.backup = nil, nil, b
	return &other
}

// Use makes this the run of that ID, which has worked on a CRD.
func (r *Run) Use(ctx context.Context, c *install.CRD, id string) error {
	if err := r.followMark(c); err != nil {
		return err
	}
	b, err := r.BackupOf(ctx, &marks.Run{ID: id})
	if b == nil {
		return cmp.Or(err, fmt.Errorf("the backup of run %s is not in %s", id, r.store))
	}
	r.use(b)
	return nil
}

// FollowEarlierRuns gives a new run an ID that sorts after theirs, also if their clients' clocks were ahead.
func (r *Run) FollowEarlierRuns(ctx context.Context) {
	runs, _ := journal.Runs(ctx, r.store) // the check reports a store that cannot be used
	if len(runs) > 0 {
		r.backup.Follow(runs[0].ID)
	}
	for _, c := range r.crds {
		if mark := c.Mark(); mark != nil {
			r.backup.Follow(mark.ID)
		}
	}
}
