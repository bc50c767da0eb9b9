package migrate

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/files/snapshot"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/lock"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// ErrTerminated, as the cause of a context's end, leaves the run for the next process to resume.
var ErrTerminated = errors.New("the process was terminated")

// Each of these returns an error only if the request is wrong or there is no cluster.
// Whatever else goes wrong is in the report.

// Plan is the check of an upgrade, and nothing more.
func Plan(ctx context.Context, config *rest.Config, request Request) (*Report, error) {
	schemas, err := request.schemas()
	if err != nil {
		return nil, err
	}
	if way, err := findWayBack(ctx, config, request); err != nil {
		return nil, err
	} else if way != nil {
		return PlanRollback(ctx, config, way.crd, request, way.Back)
	}
	r, err := run.Open(ctx, config, request.Settings)
	if err != nil {
		return nil, err
	}
	defer r.Webhook.Close()
	u, err := newUpgrade(r, request, schemas)
	if err != nil {
		return nil, err
	}
	check := u.check
	if snapshot.Is(config) {
		check = u.checkSaved
	}
	return u.planReport(inOrder(ctx, u.load, check)), nil
}

// Migrate upgrades the CRDs and their objects.
func Migrate(ctx context.Context, config *rest.Config, request Request) (*Report, error) {
	schemas, err := request.schemas()
	if err != nil {
		return nil, err
	}
	attempt := func() (*Report, error) { return migrate(ctx, config, request, schemas) }
	back, err := returnToRelease(ctx, config, request)
	if err != nil || back != nil && back.Err != nil {
		return back, err
	}
	report, err := untilUnlocked(ctx, request, attempt)
	if back != nil {
		report = orRefusal(report, err)
		report.follow(back)
		return report, nil
	}
	if err != nil || !request.RollbackOnFailure {
		return report, err
	}
	// The same command has to finish the job also where it was killed during its own rollback.
	unfinished, ok := errors.AsType[*rollingBackError](report.Err)
	if !ok {
		return report, nil
	}
	back, err = Rollback(ctx, config, unfinished.crd, request, Back{})
	if err != nil {
		return nil, err
	}
	if back.Err != nil {
		report.addRollback(back)
		return report, nil
	}
	report = orRefusal(untilUnlocked(ctx, request, attempt))
	report.keepResets(back)
	return report, nil
}

// orRefusal is for a command that has changed the cluster already, and so owes a report even if it cannot go on.
func orRefusal(report *Report, err error) *Report {
	if err == nil {
		return report
	}
	return &Report{Outcome: Refused, Err: err, Problems: []problem.Group{{Code: problem.RunFailed, Cause: err.Error(), Objects: []string{}}}}
}

func migrate(ctx context.Context, config *rest.Config, request Request, schemas *crd.Schemas) (*Report, error) {
	r, err := run.Open(ctx, config, request.Settings)
	if err != nil {
		return nil, err
	}
	u, err := newUpgrade(r, request, schemas)
	if err != nil {
		return nil, err
	}
	err = u.exit(ctx, whileLocked(ctx, r, u.migrate))
	report := u.report(err)
	u.announceEnd(ctx, "Migration", report)
	if err != nil && request.RollbackOnFailure && !errors.Is(context.Cause(ctx), ErrTerminated) {
		// The locks stay held, so that no other run comes between.
		report.addRollback(u.rollBack(context.WithoutCancel(ctx), err))
	}
	u.forgetRunningOperators(ctx, report)
	u.record(ctx, "migrate", report)
	report.close(ctx, r)
	return report, nil
}

func whileLocked(ctx context.Context, r *run.Run, do func(context.Context) error) error {
	ctx, cancel := r.WhileLocked(ctx)
	defer cancel()
	return do(ctx)
}

// untilUnlocked starts over while another run has a lock, if the caller has asked for that.
func untilUnlocked(ctx context.Context, request Request, attempt func() (*Report, error)) (*Report, error) {
	report, err := attempt()
	for err == nil && request.WaitForLock && isHeld(report.Err) && kube.Sleep(ctx, time.Second) == nil {
		next, err := attempt()
		if ctx.Err() != nil && (err != nil || next.Outcome == Refused) {
			break // what ended the wait is still the lock
		}
		if err != nil {
			return nil, err
		}
		report = next
	}
	return report, err
}

func isHeld(err error) bool {
	_, held := errors.AsType[*lock.HeldError](err)
	return held
}

// close ends the run, and adds what goes wrong with that.
func (r *Report) close(ctx context.Context, ended *run.Run) {
	var notes problem.List
	if err := ended.Close(ctx, &notes); err != nil {
		notes.Fail(problem.New(problem.RunFailed, "%v", err))
		if r.Err == nil {
			r.Outcome, r.Err = Unfinished, errProblems
		}
	}
	r.add(&notes, "")
}
