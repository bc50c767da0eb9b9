package migrate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// warn says what an upgrade does that loses no object's data, and may still surprise.
func (m *upgrade) warn(ctx context.Context) {
	_ = kube.EachCRD(m.request.unusedKinds(), func(kind *engine.Kind) error {
		if m.mayBeMissed(ctx, kind.GroupKind) {
			m.notes.Warn(problem.New(problem.UnusedMigration, "the Migration at %s is for %s, which is none of the given CRDs", kind.Migrations[0].Position, kind.GroupKind))
		}
		return nil
	})
	for _, migration := range m.request.Migrations.Moves() {
		if m.request.destinationOf(migration.GroupKind) == nil && m.mayBeMissed(ctx, migration.GroupKind) {
			m.notes.Warn(problem.New(problem.UnusedMigration, "the move at %s leads to %s, which is none of the given CRDs", migration.Position, migration.Destination))
		}
	}
	for _, u := range only(m.upgrades, isUpgraded) {
		old := m.forwards[u].facts.Old
		if old == nil {
			continue
		}
		m.warnOfUnusedMigrations(u)
		if u.active {
			u.warnOfSuspended()
			u.warnOfRemovedSubresources(old)
		}
	}
}

// mayBeMissed reports whether it matters to this cluster that a kind's Migrations are not used: it has
// that kind, or has objects without a Migration whose group or kind they may have misspelt.
func (m *upgrade) mayBeMissed(ctx context.Context, unused schema.GroupKind) bool {
	mayBeMeant := func(u *crdUpgrade) bool {
		kind := u.kind()
		isAlike := kind.Group == unused.Group || kind.Kind == unused.Kind
		return isAlike && m.request.Migrations.Kind(kind) == nil && u.crd.Live() != nil && u.mayHaveObjects()
	}
	if slices.ContainsFunc(only(m.upgrades, isUpgraded), mayBeMeant) {
		return true
	}
	plural, err := m.cluster.PluralOf(ctx, unused)
	return plural != "" || err != nil
}

func (m *upgrade) warnOfUnusedMigrations(u *crdUpgrade) {
	s := u.strategy
	kind := m.request.Migrations.Kind(crd.GroupKind(s.Target))
	if kind == nil || !u.mayHaveObjects() {
		return
	}
	for _, migration := range kind.Migrations {
		if migration.Within() && migration.From != s.Version && len(s.Route(migration.From)) == 0 {
			u.notes.Warn(problem.New(problem.UnusedMigration, "the Migration at %s is within %s, and objects are stored as %s", migration.Position, migration.From, s.Version))
		}
	}
}

func (u *crdUpgrade) warnOfSuspended() {
	if !u.mayHaveObjects() {
		return
	}
	for _, feature := range u.strategy.Suspended() {
		u.notes.Warn(problem.New(problem.Suspended, "%s is not served while the bridge stands, since a step changes its field", feature).
			WithCure("its clients get errors until the finish; an autoscaler tries again by itself"))
	}
}

// warnOfRemovedSubresources is for a CRD that was loaded leniently, or built in Go, and has lost one by mistake.
func (u *crdUpgrade) warnOfRemovedSubresources(old *definition) {
	was, is := crd.Version(old, crd.StorageVersion(old)).Subresources, crd.Version(u.strategy.Target, u.strategy.Version).Subresources
	warn := func(name string) {
		u.notes.Warn(problem.New(problem.SubresourceRemoved, "the new CRD has no %s subresource, so requests for /%[1]s will fail", name).
			WithCure("unless that is meant, check `subresources` in the CRD"))
	}
	if was != nil && was.Status != nil && (is == nil || is.Status == nil) {
		warn("status")
	}
	if was != nil && was.Scale != nil && (is == nil || is.Scale == nil) {
		warn("scale")
	}
}

// checkHazards says what the catalogue knows of this upgrade.
func (m *upgrade) checkHazards(ctx context.Context) error {
	var upgrades []hazard.Upgrade
	for _, u := range only(m.upgrades, isUpgraded) {
		upgrades = append(upgrades, m.hazardUpgrade(u))
	}
	hazards, unchecked := m.cluster.Of(ctx, upgrades)
	left, err := m.cluster.LeftBehind(ctx, upgrades, func(kind schema.GroupKind) bool { return m.request.destinationOf(kind) != nil })
	if err != nil {
		unchecked = append(unchecked, err)
	}
	for _, h := range left {
		m.named(h.CRD).notes.Warn(&problem.Fault{Code: string(h.Code), Cause: h.Cause, Cure: h.Cure}, h.Objects...)
	}
	m.noteHazards(hazards)
	for _, err := range unchecked {
		m.notes.Warn(problem.New(problem.Unchecked, "%v", err))
	}
	return context.Cause(ctx)
}

func (m *upgrade) hazardUpgrade(u *crdUpgrade) hazard.Upgrade {
	facts := m.forwards[u].facts
	return hazard.Upgrade{
		Live: facts.Old, Target: u.strategy.Target, IsTemplate: slices.Contains(m.request.HelmTemplates, u.crd.Name),
		Migrated: history.Filled(facts.Kind(), u.strategy.Version), WithoutWebhook: m.request.WithoutWebhook,
	}
}

func (m *upgrade) noteHazards(hazards []hazard.Hazard) {
	for _, h := range hazards {
		u, f := m.named(h.CRD), &problem.Fault{Code: string(h.Code), Cause: h.Cause, Cure: h.Cure}
		if h.Blocks && (u.active || u.crd.Live() != nil) {
			u.notes.Fail(f)
		} else {
			u.notes.Warn(f, h.Objects...)
		}
	}
}
