package migrations

import (
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/marks"
)

// Plan reports what Migrate would do and what would stop it. Its only writes are
// dry runs. The error is nil if Migrate can go ahead, and the report is nil only if
// the options are wrong or there is no cluster.
func Plan(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	m, err := newMigration(ctx, config, options)
	if err != nil {
		return nil, err
	}
	if err = m.load(ctx); err == nil {
		err = m.check(ctx)
	}
	report := m.report(Ready, err)
	if err != nil {
		report.Outcome = Refused
	}
	return report, reportError(report, err)
}

// Migrate installs the CRDs and brings every object to their storage version and
// shape. The error is nil only if it has; after any other end, calling it again goes
// on from there. The report is nil only if the options are wrong or there is no cluster.
func Migrate(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	m, err := newMigration(ctx, config, options)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err = m.run(running, cancel)
	if cleanUpErr := m.cleanUp(ctx); cleanUpErr != nil {
		if m.tally.fail(&fault{code: "RunFailed", cause: cleanUpErr.Error()}); err == nil {
			err = errProblems
		}
	}
	report := m.report(Migrated, err)
	if i := slices.IndexFunc(m.jobs, (*job).isMarked); err != nil && options.RollbackOnFailure && m.dirty && i >= 0 {
		report.Rollback, _ = rollBack(context.WithoutCancel(ctx), config, m.jobs[i].name, options, m.backup.ID)
		if report.Rollback != nil && report.Rollback.Outcome == RolledBack {
			report.Outcome, report.StartCommands = RolledBack, []string{}
		}
	}
	return report, reportError(report, err)
}

func (m *migration) run(ctx context.Context, lost func(error)) error {
	for _, j := range m.jobs {
		if err := j.lock.Await(ctx); err != nil {
			return err
		}
	}
	if err := m.load(ctx); err != nil {
		return err
	}
	if err := m.check(ctx); err != nil {
		return err
	}
	for _, j := range m.jobs {
		// Taking a lock that a killed run left is what clears it.
		if j.active || j.live != nil && j.live.Annotations[marks.LockAnnotation] != "" {
			if err := m.takeLock(ctx, j.installer, lost); err != nil {
				m.dirty = false // whatever is under way is another run's, and not ours to roll back
				return err
			}
		}
	}
	if len(m.active()) == 0 {
		return nil
	}
	for _, phase := range []func(context.Context) error{
		m.begin,   // record the CRDs, stop the operator, get past its webhooks
		m.bridge,  // make both shapes valid, and check again where that shows more
		m.rewrite, // back up and write, page by page
		m.finish,  // verify, install the CRDs, and watch for late writes
		m.end,     // mend owner references, and hand the CRDs back
	} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}
