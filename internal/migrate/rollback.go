package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

// rollback undoes one run.
type rollback struct {
	pipeline
	step step
	// backwards holds the direction of each CRD.
	backwards map[*crdUpgrade]*backward
	// ages holds the one that each move's originals have.
	ages map[*move.Move]int
	// resumed is true if an earlier rollback of the run did not finish.
	resumed bool
	// foreseen holds the warnings of the further runs, for a plan.
	foreseen problem.List
}

// step is a rollback's place on the way back through several runs.
type step struct {
	force bool
	// undoesChanges is true if what others have done to the CRDs since the run is to go too.
	undoesChanges bool
	// further holds the runs that are to be undone after this one.
	further []*journal.Run
	// keepsStopped is true if no operator is to start afterwards.
	keepsStopped bool
	// isOwn is true if this process has made the run.
	isOwn bool
}

func newRollback(r *run.Run, request Request, s step) *rollback {
	return &rollback{pipeline: newPipeline(r, request, PhaseRollback), step: s, backwards: map[*crdUpgrade]*backward{}, ages: map[*move.Move]int{}}
}

// undoNamed undoes the run whose backup is in use. named is one of its CRDs.
func (r *rollback) undoNamed(ctx context.Context, named *install.CRD) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if r.isUndone() {
		r.upgrades = nil
		return r.run.Lock(ctx, []*install.CRD{named}) // which clears one that a kill has left
	}
	return r.undo(ctx)
}

func (r *rollback) isUndone() bool { return r.run.Backup().Has(journal.KindUndone, "") && !r.resumed }

// plan is the check of a rollback, and nothing more.
func (r *rollback) plan(ctx context.Context) error {
	err := r.load(ctx)
	r.underWay = false // whatever is under way, a plan has no part in it
	if err != nil || r.isUndone() {
		r.upgrades = nil
		return err
	}
	err = r.check(ctx)
	r.notes.Include(&r.foreseen)
	return err
}

// undoOwn undoes the run that this process has failed to finish.
func (r *rollback) undoOwn(ctx context.Context) error {
	hadLocks := r.run.HoldsLocks()
	if err := r.load(ctx); err != nil {
		return err
	}
	isRunning := func(u *crdUpgrade) bool {
		mark := u.crd.Mark()
		return mark != nil && mark.ID == r.run.Backup().ID && mark.State == marks.Running
	}
	if !hadLocks && !slices.ContainsFunc(r.upgrades, isRunning) {
		return errors.New("another process has ended the run meanwhile")
	}
	return r.undo(ctx)
}

func (r *rollback) lock(ctx context.Context) error {
	return r.overtakenOr(ctx, r.run.Lock(ctx, crdsOf(r.active())))
}

// check finds the objects that a rollback would lose data of. It writes nothing.
func (r *rollback) check(ctx context.Context) error {
	err := kube.EachCRD(r.active(), func(u *crdUpgrade) error {
		if err := u.decide(); err != nil {
			return err
		}
		if r.resumed && isUpgraded(u) && u.strategy.Target != nil {
			u.noticeUnconfirmedTarget(u.backup.State().Restored, r.backwards[u].facts.Record.Old)
		}
		return u.check(ctx, r.run.Client)
	})
	if err != nil {
		return err
	}
	for _, u := range r.active() {
		u.warnOfSuspended()
		if isUpgraded(u) {
			r.warnOfNewerWebhook(u)
			r.warnOfReturnedCRD(u)
		}
	}
	if err := inOrder(ctx, r.checkMoves, r.checkDependents, r.tryCRDs, r.checkConfigurations, r.checkHolds, r.checkGuards, r.findOperators, r.checkAdmission, r.rehearse); err != nil {
		return err
	}
	return r.problems()
}

// tryCRDs finds a policy that does not let a CRD go back.
func (r *rollback) tryCRDs(ctx context.Context) error {
	return kube.EachCRD(r.active(), func(u *crdUpgrade) error {
		if live := u.crd.Live(); u.strategy.Target != nil && !u.stays() && install.Edit(u.direction.label).Changes(&live.ObjectMeta) {
			if _, err := u.crd.Try(ctx, live.Spec, u.direction.label); kube.IsDenial(err) {
				u.notes.Fail(rejected("the old CRD's labels and annotations", err))
			}
		}
		return context.Cause(ctx)
	})
}

func (r *rollback) begin(ctx context.Context) error {
	r.noteToStop()
	r.underWay = true
	if r.isExempt {
		r.run.Exemption.Expect(r.run.Backup().ID)
	}
	var targets []*definition
	for _, u := range r.active() {
		targets = append(targets, r.backwards[u].facts.Record.Target)
		// A backup that takes no more parts may be just why the run is being undone.
		if err := u.recordReplacement(ctx); err != nil {
			u.notes.Warn(problem.New(problem.BackupFailed, "that the CRD was replaced cannot be noted: %v", err))
		}
	}
	err := kube.EachCRD(r.active(), func(u *crdUpgrade) error {
		mayBeChanging := u.crd.Mark() != nil && u.crd.Mark().State != marks.Finished
		if err := u.crd.SetMark(ctx, r.mark(ctx, u)); err != nil || !mayBeChanging {
			return err
		}
		return u.crd.AwaitEarlierChange(ctx)
	})
	if err != nil {
		return err
	}
	r.announce(ctx, "RollbackStarted")
	if r.step.keepsStopped {
		if err := r.noteForPostHook(ctx, r.newOperators); err != nil {
			return err
		}
	}
	return r.stopOperators(ctx, targets)
}

// mark says that a rollback is under way, and from when on an object may have gone back.
func (r *rollback) mark(ctx context.Context, u *crdUpgrade) marks.Run {
	mark := r.run.Mark(marks.RollingBack)
	if since := r.backwards[u].since; since != nil {
		mark.Since = *since
	} else if u.predictions.version != "" {
		mark.Since, _ = u.crd.Endpoint(u.predictions.version).Now(ctx) // without it, a resumed rollback is more doubtful
	}
	return mark
}

// retreatIfProblems takes the bridges out again, unless one has replaced a CRD that would go on pruning.
func (r *rollback) retreatIfProblems(ctx context.Context) error {
	prunes := func(u *crdUpgrade) bool {
		return r.backwards[u].facts.Replaced
	}
	if r.problems() == nil || r.resumed || slices.ContainsFunc(r.active(), prunes) || !r.canRetreat() {
		return r.problems()
	}
	if err := inOrder(ctx, r.putBack, r.putBackMarks); err != nil {
		return err
	}
	if len(r.toStop) > 0 {
		if err := r.run.Stopped.Restart(ctx); err != nil {
			return err
		}
	}
	r.underWay = false
	return errProblems
}

func (r *rollback) end(ctx context.Context) error {
	if err := errors.Join(r.problems(), r.run.Exemption.Revoke(ctx)); err != nil {
		return err
	}
	if err := r.startOldOperators(ctx); err != nil {
		return err
	}
	_, unnoted := r.run.Backup().Add(ctx, journal.Part{Kind: journal.KindUndone})
	if unnoted != nil {
		r.notes.Warn(problem.New(problem.BackupFailed, "the rollback is done, but cannot be noted in the backup: %v", unnoted))
	}
	return kube.EachCRD(r.active(), func(u *crdUpgrade) error {
		record := r.backwards[u].facts.Record
		switch {
		case u.crd.Live() == nil:
			return nil
		case record.Old == nil:
			return u.crd.HandBack(ctx, nil, nil)
		}
		mark := record.Last()
		if mark == nil && unnoted != nil { // with no mark, the backup would say that the run is unfinished
			mark = &marks.Run{Format: marks.RunFormat, State: marks.Finished, Generation: record.Old.Generation}
		}
		if mark != nil && mark.Generation == record.Old.Generation {
			mark.Generation = u.crd.Live().Generation // it is as that run left it once more
		}
		return u.crd.HandBack(ctx, mark, record.Old.ManagedFields)
	})
}
