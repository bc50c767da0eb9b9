package run

import (
	"context"
	"fmt"
	"iter"

	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Link is one of the runs that a CRD has been through.
type Link struct {
	Backup *journal.Run
	Record *journal.Record
	// Mark is what the run has left on the CRD.
	Mark *marks.Run
}

// Chain yields the runs on a CRD that have not been undone, the newest first. It ends with an
// error at one whose backup is gone.
func (r *Run) Chain(ctx context.Context, c *install.CRD) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		mark, err := r.LastFinished(ctx, c)
		if c.Mark() == nil && c.Live() != nil && r.ResumeUnmarked(ctx, []*install.CRD{c}) {
			mark = &marks.Run{ID: r.backup.ID, State: marks.Running}
		}
		for seen := map[string]bool{}; err == nil && mark != nil && mark.ID != "" && !seen[mark.ID]; {
			seen[mark.ID] = true
			var link Link
			if link, err = r.link(ctx, c, mark); err != nil {
				break
			}
			if !yield(link, nil) {
				return
			}
			mark = link.Record.Last()
		}
		if err != nil {
			yield(Link{}, err)
		}
	}
}

func (r *Run) link(ctx context.Context, c *install.CRD, mark *marks.Run) (link Link, err error) {
	if link.Backup, err = r.BackupOf(ctx, mark); err != nil {
		return link, err
	}
	if link.Backup == nil || !link.Backup.Has(journal.KindCRD, c.Name) {
		return link, fmt.Errorf("the backup of run %s on %s is gone, or is elsewhere than -n and --backup-dir say", mark.ID, c.Name)
	}
	link.Mark = mark
	link.Record, err = link.Backup.Record(ctx, c.Name)
	return link, err
}
