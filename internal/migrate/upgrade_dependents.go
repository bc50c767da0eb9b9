package migrate

import (
	"context"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// owners returns those of the run's kinds that a test picks, or with FixOwnerReferences all.
func (m *upgrade) owners(picks func(*crdUpgrade) bool) []*crdUpgrade {
	if m.request.FixOwnerReferences {
		return m.upgrades
	}
	return only(m.upgrades, picks)
}

// checkDependents finds those that the run could cost their owners, and tries their mending.
func (m *upgrade) checkDependents(ctx context.Context) error {
	owners := m.owners((*crdUpgrade).losesAVersion)
	found, err := m.findDependents(ctx, owners)
	if err != nil {
		return err
	}
	m.checkSearch(found)
	for _, u := range owners {
		u.refuseUnseenDependents(found)
		if stale := u.stale(found); len(stale) > 0 && (m.request.FixOwnerReferences || u.losesAVersion()) {
			m.staleOwners[u.crd.Name], u.active = len(stale), true
			if err := m.tryMending(ctx, u, stale); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSearch holds a search to what the caller has asked for.
func (m *upgrade) checkSearch(found objects.Found) {
	for _, resource := range found.Unknown {
		m.notes.Fail(problem.New(problem.OwnersUnchecked, "the cluster has no resource %s", resource).
			WithCure("give --owned-resource a plural and a group, as in statefulsets.apps"))
	}
	if !m.request.FixOwnerReferences {
		return
	}
	for _, gv := range found.Silent {
		m.notes.Warn(problem.New(problem.Unchecked, "owner references are not looked for in %s, which does not answer", gv))
	}
	for resource, err := range found.Unlisted {
		// The run may be what makes its own kinds readable.
		if own := m.named(resource.String()); own == nil || !own.active || own.results != nil {
			m.notes.Fail(problem.New(problem.OwnersUnchecked, "listing %s for --fix-owner-references: %v", resource, err).
				WithCure("name the resources to look at with --owned-resource"))
		}
	}
}

// tryMending makes a dry run for one dependent of each resource and namespace.
func (m *upgrade) tryMending(ctx context.Context, u *crdUpgrade, stale []objects.Dependent) error {
	samples := slices.CompactFunc(stale, func(a, b objects.Dependent) bool { return path.Dir(a.Path) == path.Dir(b.Path) })
	return kube.Together(samples, func(d objects.Dependent) error {
		err := m.dependents().TryRepoint(ctx, u.mended(d))
		if !kube.Refused(err) {
			return err
		}
		lacksPermission := apierrors.IsForbidden(err) && !kube.IsDenial(err)
		switch {
		case lacksPermission:
			u.notes.Fail(problem.New(problem.Forbidden, "this user may not change an owner reference: %v", err).
				WithCure("grant get and patch on %s; where the cluster enforces permissions on owner references, as OpenShift does, also delete", objects.Resource(d.Owned)), d.Name)
		case m.named(objects.Resource(d.Owned)) == nil: // one of the run's own will be in another shape by then
			u.notes.Fail(problem.New(problem.WriteFailed, "an owner reference cannot be changed: %v", err).WithCure("settle that and run again"), d.Name)
		}
		return nil
	})
}

// mendLateReferences is for those that were written just before their version went, and with
// FixOwnerReferences for those that were stale already.
func (m *upgrade) mendLateReferences(ctx context.Context) error {
	found, err := m.mendOwnerReferences(ctx, m.owners((*crdUpgrade).losesAVersion))
	m.checkSearch(found)
	return err
}
