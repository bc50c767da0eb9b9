package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// maxRounds bounds how often a run starts its last pass over, while others keep writing the wrong shape.
const maxRounds = 4

// finish installs the targets, and confirms them.
func (p *pipeline) finish(ctx context.Context) error {
	if err := kube.EachCRD(p.active(), func(u *crdUpgrade) error { return u.finish(ctx) }); err != nil {
		return err
	}
	return p.lookAgainIfProblems(ctx)
}

func (u *crdUpgrade) finish(ctx context.Context) error {
	switch {
	case u.strategy.Method == method.Create:
		return u.finishCreated(ctx)
	case u.stays():
		return nil
	}
	var late *lateWrites
	for range maxRounds {
		late = u.newLateWrites()
		done, err := u.round(ctx, late)
		if late.stop(); err != nil || u.failed() {
			return err
		}
		if done {
			return u.direction.confirmed(ctx)
		}
	}
	if len(late.wrong) > 0 {
		u.notes.Fail(problem.New(problem.OldWriter, "someone keeps writing objects in the shape that the run is leaving").
			WithCure("stop that writer for the time of the run, with --stop if it is an operator, and run again"), late.wrong...)
	} else {
		u.notes.Fail(problem.New(problem.RunFailed, "the watch on the objects kept being cut").WithCure("run again"))
	}
	return nil
}

// round makes a pass over what others have written since the last, and follows their writes from there until the
// target is in force. It is not done if one of those was in the wrong shape: the bridge is then back.
func (u *crdUpgrade) round(ctx context.Context, late *lateWrites) (done bool, _ error) {
	pass := u.newPass()
	targetStands := u.crd.Has(u.strategy.TargetSpec(u.crd.Live()))
	err := u.runPass(ctx, pass, PhaseVerify, func(resourceVersion string) {
		if !targetStands {
			late.watchFrom(ctx, resourceVersion)
		}
	})
	if err == nil && !targetStands && !u.failed() {
		err = inOrder(ctx, u.holdCreates, func(ctx context.Context) error { return pass.visit(ctx, late.takeLatest()) })
	}
	switch {
	case err != nil || u.failed():
		return false, err
	case pass.wantsBridge.Load():
		return false, u.needBridge(ctx)
	case !targetStands && !late.isOpen():
		return false, nil
	}

	sawAll, err := u.installTarget(ctx, late.watch)
	if late.stop(); err != nil {
		return false, err
	}
	untidy, err := late.judge(ctx, pass)
	switch {
	case err != nil:
		return false, err
	case len(late.wrong) > 0, !sawAll && late.watch != nil:
		return false, u.needBridge(ctx)
	}
	return u.confirm(ctx, untidy)
}

func (u *crdUpgrade) installTarget(ctx context.Context, watch *kube.Watch) (sawAll bool, _ error) {
	u.progress.count(PhaseFinish, u.crd.Name, 0, 0)
	if err := u.direction.beforeTarget(ctx); err != nil {
		return false, err
	}
	if stored := u.strategy.StoredVersions; stored != nil {
		if err := u.crd.SetStoredVersions(ctx, stored); err != nil {
			return false, err
		}
	}
	return u.crd.InstallWatched(ctx, install.Target, u.strategy.TargetSpec(u.crd.Live()), u.direction.label, watch)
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
