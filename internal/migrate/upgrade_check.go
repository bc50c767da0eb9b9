package migrate

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// check finds what would stop the upgrade, and which CRDs have anything to do. It writes nothing.
func (m *upgrade) check(ctx context.Context) error {
	var stopNotes problem.List // they count only if there is anything to do
	var permissions errgroup.Group
	permissions.Go(func() error { return m.checkPermissions(ctx) })
	if err := errors.Join(m.checkCRDs(ctx, &stopNotes), permissions.Wait()); err != nil {
		return err
	}
	if err := inOrder(ctx, m.checkMoves, m.expectEmits, m.checkDependents, m.checkUnchanged, m.checkHazards, m.checkGuards); err != nil {
		return err
	}
	m.warn(ctx)
	if len(m.active()) == 0 {
		return m.problems()
	}
	if err := m.run.Store().Check(ctx); err != nil {
		m.notes.Fail(problem.New(problem.BackupFailed, "the backup cannot be written to %s: %v", m.run.Store(), err).
			WithCure("pass -n with a namespace that takes Secrets, or --backup-dir with a directory that takes files"))
	}
	m.notes.Include(&stopNotes)
	if err := kube.EachCRD(m.active(), func(u *crdUpgrade) error { return u.tryCRDs(ctx, m.forwards[u].rejection) }); err != nil {
		return err
	}
	if err := inOrder(ctx, m.checkHolds, m.checkOperators, m.checkWebhooks, m.tryConfigurations, m.checkAdmission); err != nil {
		return err
	}
	return m.problems()
}

// checkCRDs makes the checks that need no other CRD of the run.
func (m *upgrade) checkCRDs(ctx context.Context, stopNotes *problem.List) error {
	if err := m.compileOldSchemas(); err != nil {
		return err
	}
	if err := m.chooseToDefer(); err != nil {
		return err
	}
	if err := m.findOperators(ctx, stopNotes); err != nil {
		return err
	}
	return kube.EachCRD(only(m.upgrades, isUpgraded), func(u *crdUpgrade) error {
		err := m.tryTarget(ctx, u)
		if err != nil && !kube.Refused(err) {
			return err
		}
		m.forwards[u].rejection = err
		return m.checkCRD(ctx, u)
	})
}

func (m *upgrade) compileOldSchemas() error {
	return kube.EachCRD(only(m.upgrades, isUpgraded), func(u *crdUpgrade) (err error) {
		facts := &m.forwards[u].facts
		if facts.Live == nil {
			facts.Old = nil // it may have been deleted since the run began, and is then created anew
		}
		if facts.Old != nil {
			facts.OldSchemas, err = crd.NewSchemas([]*definition{facts.Old})
		}
		return err
	})
}

// checkCRD decides on a strategy, checks the objects, and tells whether there is anything to do.
func (m *upgrade) checkCRD(ctx context.Context, u *crdUpgrade) error {
	facts := &m.forwards[u].facts
	if err := u.decide(); err != nil {
		return err
	}
	if u.strategy.Method == method.Create {
		u.active = facts.Live != nil || !m.request.SkipMissingCRDs
		return nil
	}
	if facts.Resumed != nil && facts.Resumed.Loose {
		u.noticeUnconfirmedTarget(u.backup.State().Verified, facts.Old)
	}
	if err := u.check(ctx, m.run.Client); err != nil {
		return err
	}
	mark, s := u.crd.Mark(), u.strategy
	unfinished := facts.Resumed != nil && (mark == nil || mark.State == marks.Running)
	hasWrites := len(u.predictions.toWrite) > 0 || s.PermissiveSchema || len(s.OtherVersions) > 0
	expandsOrContracts := m.forwards[u].admission.changes || facts.Live.Annotations[marks.ExpandedAnnotation] != s.Target.Annotations[marks.ExpandedAnnotation]
	u.active = unfinished || u.hold.Stands() || u.notes.Failed() || hasWrites || expandsOrContracts || !u.crd.Has(s.Target.Spec)
	return nil
}

// checkUnchanged sees to it that "nothing to do" is not said of a CRD that has gone meanwhile.
func (m *upgrade) checkUnchanged(ctx context.Context) error {
	return kube.EachCRD(m.upgrades, func(u *crdUpgrade) error {
		if u.active || u.crd.Live() == nil {
			return nil // the lock is taken on that condition
		}
		return u.crd.Unchanged(ctx)
	})
}

// expectEmits prepares the kinds that others' steps emit.
func (m *upgrade) expectEmits(context.Context) error {
	for _, u := range m.upgrades {
		kind := crd.GroupKind(u.strategy.Target)
		isEmitted := func(source *crdUpgrade) bool { return source.predictions.emittedKinds[kind] }
		if !slices.ContainsFunc(m.upgrades, isEmitted) && !slices.ContainsFunc(m.moving, func(mv *move.Move) bool { return mv.Emits(kind) }) {
			continue
		}
		u.active = u.active || u.crd.Live() == nil
		if !u.active {
			continue
		}
		if err := u.observe(func(seen *method.Observations) { seen.ReceivesEmits = true }); err != nil {
			return err
		}
	}
	return nil
}
