package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/guard"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// checkGuard refuses a run that is to leave guards in a cluster that has none.
func (m *upgrade) checkGuard(ctx context.Context) error {
	if !m.request.Guard {
		return nil
	}
	if err := guard.Available(ctx, m.run.Client); err != nil {
		m.notes.Fail(problem.New(problem.GuardFailed, "--guard needs a ValidatingAdmissionPolicy, which Kubernetes has from 1.30 on: %v", err).
			WithCure("leave out --guard; crdshift status tells if an older CRD comes back"))
	}
	return context.Cause(ctx)
}

// guard leaves one for each CRD that has migrated fields.
func (m *upgrade) guard(ctx context.Context) error {
	if !m.request.Guard {
		return nil
	}
	_ = kube.EachCRD(only(m.upgrades, func(u *crdUpgrade) bool { return u.crd.Live() != nil && isUpgraded(u) }), func(u *crdUpgrade) error {
		fields := m.finishedMark(u, true).Past.Fields
		if len(fields) == 0 {
			return nil
		}
		if err := guard.Leave(ctx, m.run.Client, u.crd.Live(), fields); err != nil {
			u.notes.Fail(problem.New(problem.GuardFailed, "the objects are migrated, but the CRD has no guard: %v", err).WithCure("settle that, and run again"))
		}
		return nil
	})
	return m.problems()
}
