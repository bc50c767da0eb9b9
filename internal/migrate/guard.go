package migrate

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/guard"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// loadGuard gives a CRD its guard, if it is to have one and can, or has one to remove.
func (p *pipeline) loadGuard(ctx context.Context, u *crdUpgrade, hasMigrations bool) error {
	g, err := guard.Load(ctx, p.run.Client, p.run.Settle, u.crd.Name)
	if err != nil {
		return err
	}
	switch mode := p.request.Guard; {
	case g.Installed():
		u.guard = g
		return nil
	case mode == GuardOff, mode == GuardByDefault && !hasMigrations:
		return nil
	}
	c := *u.strategy.Target
	c.UID = "dry-run" // it may not be installed yet
	switch err := g.Try(ctx, &c); {
	case err == nil:
		u.guard = g
	case !kube.Refused(err):
		return err
	default:
		p.noteNoGuard(u, err)
	}
	return nil
}

func (p *pipeline) noteNoGuard(u *crdUpgrade, cause error) {
	f := problem.New(problem.GuardFailed, "the CRD can have no guard, or keeps its earlier one: %v", cause).WithCure("settle that, and run again; --guard=false does without")
	if apierrors.IsNotFound(cause) {
		f = problem.New(problem.GuardFailed, "--guard needs a ValidatingAdmissionPolicy, which Kubernetes has from 1.30 on").
			WithCure("leave out --guard; crdshift status tells if an older CRD comes back")
	}
	switch {
	case p.request.Guard == GuardRequired:
		u.notes.Fail(f)
	case u.active && !apierrors.IsNotFound(cause):
		u.notes.Warn(f)
	}
}

// renewGuard writes a CRD's guard, and reports whether that has changed it. next makes its terms from the earlier ones.
func (p *pipeline) renewGuard(ctx context.Context, u *crdUpgrade, next func(guard.Terms) guard.Terms) (changed bool, err error) {
	var terms guard.Terms
	if p.request.Guard == GuardOff {
		err = u.guard.Remove(ctx)
	} else if terms, err = u.guard.Terms(u.crd.Live()); err != nil {
		p.noteNoGuard(u, err)
		return false, nil
	} else {
		changed, err = u.guard.Install(ctx, u.crd.Live(), next(terms))
	}
	if kube.Refused(err) {
		p.noteNoGuard(u, err)
		return false, nil
	}
	return changed, err
}

// guardAndRelease replaces the holds by guards, with no gap. wrong are the operators that do not know the objects' shape.
func (p *pipeline) guardAndRelease(ctx context.Context, wrong []marks.Workload, next func(*crdUpgrade, guard.Terms) guard.Terms) error {
	// A guard comes into force no later than a hold that is deleted after it goes out of force, so one wait does for both.
	var awaited []*crdUpgrade
	changed := make([]bool, len(p.upgrades))
	err := kube.EachCRD(only(p.upgrades, func(u *crdUpgrade) bool { return u.guard != nil && u.crd.Live() != nil }), func(u *crdUpgrade) (err error) {
		changed[slices.Index(p.upgrades, u)], err = p.renewGuard(ctx, u, func(earlier guard.Terms) guard.Terms { return next(u, earlier) })
		return err
	})
	for i, u := range p.upgrades {
		if changed[i] {
			awaited = append(awaited, u)
		}
	}
	await := func(ctx context.Context) error {
		return kube.EachCRD(awaited, func(u *crdUpgrade) error { return u.guard.Await(ctx) })
	}
	if err == nil && len(wrong) > 0 {
		err = errors.Join(await(ctx), p.stopAgain(ctx, wrong))
		awaited = nil
	}
	if err != nil {
		return err
	}
	if err := kube.EachCRD(p.active(), func(u *crdUpgrade) error { return u.releaseHold(ctx) }); err != nil {
		return err
	}
	return errors.Join(await(ctx), p.problems())
}

func (m *upgrade) checkGuards(ctx context.Context) error {
	willStand := func(u *crdUpgrade) bool { return isUpgraded(u) && (u.active || u.crd.Live() != nil) }
	return kube.EachCRD(only(m.upgrades, willStand), func(u *crdUpgrade) error { return m.loadGuard(ctx, u, m.request.Migrations != nil) })
}

func (m *upgrade) guard(ctx context.Context) error {
	old, err := m.oldOperators(ctx)
	if err != nil {
		return err
	}
	return m.guardAndRelease(ctx, old, func(u *crdUpgrade, earlier guard.Terms) guard.Terms {
		facts, version := m.forwards[u].facts, crd.StorageVersion(u.crd.Live())
		terms := earlier.After(u.crd.Live(), m.finishedMark(u, true).Past.Fields[version], facts.Kind())
		if u.changesShape() || m.resumed != nil && u.active {
			terms.Operators = old
		} else if u.active && len(u.strategy.Steps.Changed) > 0 { // the shape that a rollback had taken away is back
			terms.Operators = slices.DeleteFunc(slices.Clone(terms.Operators), func(w marks.Workload) bool { return w.ByRollback })
		}
		return terms
	})
}

func (r *rollback) checkGuards(ctx context.Context) error {
	willStand := func(u *crdUpgrade) bool { return isUpgraded(u) && u.strategy.Target != nil }
	return kube.EachCRD(only(r.active(), willStand), func(u *crdUpgrade) error { return r.loadGuard(ctx, u, r.backwards[u].inverse != nil) })
}

func (r *rollback) guard(ctx context.Context) error {
	newer, err := r.newOperators(ctx)
	if err != nil {
		return err
	}
	for i := range newer {
		newer[i].ByRollback = true
	}
	var restarted []marks.Workload
	if len(r.toStop) > 0 {
		restarted = newer
	}
	return r.guardAndRelease(ctx, restarted, func(u *crdUpgrade, earlier guard.Terms) guard.Terms {
		b := r.backwards[u]
		old := b.facts.OldSchemas.Get(u.kind().WithVersion(crd.StorageVersion(u.strategy.Target)))
		terms := earlier.After(u.crd.Live(), guard.Restored(old, b.facts.UpgradedSchema, u.strategy.Steps.Written), b.kind())
		terms.Operators = newer
		return terms
	})
}
