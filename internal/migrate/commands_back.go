package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

// PlanRollback is the check of a rollback, and nothing more.
func PlanRollback(ctx context.Context, config *rest.Config, name string, request Request, back Back) (*Report, error) {
	r, err := run.Open(ctx, config, request.Settings)
	if err != nil {
		return nil, err
	}
	defer r.Webhook.Close()
	b := newRollback(r, request, back.step())
	if _, err = b.findRuns(ctx, name, back.Run); err == nil {
		err = b.plan(ctx)
	}
	report := b.report(err)
	report.StartCommands = nil
	if err == nil && len(b.upgrades) > 0 {
		report.Outcome, report.Undone = Ready, []string{r.Backup().ID}
		for _, further := range b.step.further {
			report.Undone = append(report.Undone, further.ID)
		}
	}
	return report, nil
}

// Rollback undoes the runs that changed a CRD, the newest first.
func Rollback(ctx context.Context, config *rest.Config, name string, request Request, back Back) (*Report, error) {
	return rollBack(ctx, config, name, request, back, back.step())
}

func (back Back) step() step {
	return step{force: back.Force, undoesChanges: back.Force || back.Run != ""}
}

func rollBack(ctx context.Context, config *rest.Config, name string, request Request, back Back, last step) (*Report, error) {
	var whole *Report
	var stopped []marks.Workload
	for {
		var b *rollback
		report, err := untilUnlocked(ctx, request, func() (*Report, error) {
			r, err := run.Open(ctx, config, request.Settings)
			if err != nil {
				return nil, err
			}
			r.Stopped.Add(stopped, nil)
			b = newRollback(r, request, last)
			err = whileLocked(ctx, r, func(ctx context.Context) error { return b.undoNewest(ctx, name, back.Run) })
			report := b.report(b.exit(ctx, err))
			b.announceEnd(ctx, "Rollback", report)
			b.record(ctx, "rollback", report)
			report.close(ctx, r)
			return report, nil
		})
		if err != nil && whole == nil {
			return nil, err
		}
		report = orRefusal(report, err)
		if whole = whole.then(report); report.Err != nil || len(b.step.further) == 0 {
			return whole, nil
		}
		stopped = b.run.Stopped.Workloads()
	}
}

// undoNewest undoes the newest of the runs from oldest on, or with "" the last run.
func (r *rollback) undoNewest(ctx context.Context, name, oldest string) error {
	named, err := r.findRuns(ctx, name, oldest)
	if err != nil {
		return err
	}
	// No operator is to start between two runs, on a CRD that it does not know.
	r.step.keepsStopped = r.step.keepsStopped || len(r.step.further) > 0
	return r.undoNamed(ctx, named)
}

// findRuns turns to the backup of the first run to undo, and notes the further ones.
func (r *rollback) findRuns(ctx context.Context, name, oldest string) (*install.CRD, error) {
	named := r.run.CRD(name)
	if err := inOrder(ctx, r.run.AwaitLocks, named.Load); err != nil {
		return nil, err
	}
	if oldest == "" {
		return named, r.run.ResumeLast(ctx, named)
	}
	var runs []*journal.Run
	var broken error
	for link, err := range r.run.Chain(ctx, named) {
		if broken = err; err != nil {
			break
		}
		if runs = append(runs, link.Backup); link.Backup.ID == oldest {
			r.step.further = slices.Clone(runs[1:])
			return named, r.run.Use(ctx, named, runs[0].ID)
		}
	}
	if r.run.Use(ctx, named, oldest) == nil && r.run.Backup().Has(journal.KindUndone, "") && r.run.Backup().Has(journal.KindCRD, name) {
		return named, nil // there is nothing left to do
	}
	return nil, cmp.Or(broken, fmt.Errorf("%s has not been through a run %q: crdshift history lists its runs", name, oldest))
}

// then returns the report, which may be nil, of the rollbacks so far, and one more.
func (r *Report) then(next *Report) *Report {
	if next.Outcome == RolledBack {
		next.Undone = []string{next.Run}
	}
	if r == nil {
		return next
	}
	next.Cluster, next.Undone = r.Cluster, append(r.Undone, next.Undone...)
	next.CRDs, next.Warnings = append(r.CRDs, next.CRDs...), append(r.Warnings, next.Warnings...)
	if next.Outcome == Refused {
		next.Outcome = Unfinished
	}
	return next
}
