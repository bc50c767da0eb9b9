package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// staying is the direction of a CRD that is part of the run only because its objects move. It
// gets the run's lock and mark, so that a rollback can be asked for by either name.
type staying struct{ *forward }

func (s staying) decide(method.Observations) (method.Strategy, error) {
	return method.Unchanged(s.facts.Old), nil
}

// stays reports whether the run leaves the CRD itself alone.
func (u *crdUpgrade) stays() bool { return u.strategy.Method == method.Move }

func isUpgraded(u *crdUpgrade) bool { return !u.stays() }

// destinationOf returns the last of the given CRDs that a kind's objects move to, or nil.
func (r Request) destinationOf(kind schema.GroupKind) *definition {
	for _, m := range slices.Backward(r.Migrations.MovesFrom(kind)) {
		if c := crd.Find(r.CRDs, m.Destination); c != nil {
			return c
		}
	}
	return nil
}

// findSources returns the installed CRDs whose objects move.
func (m *upgrade) findSources(ctx context.Context) (sources []*install.CRD, _ error) {
	for _, migration := range m.request.Migrations.Moves() {
		destination := m.request.destinationOf(migration.GroupKind)
		if destination == nil {
			continue
		}
		plural, err := m.cluster.PluralOf(ctx, migration.GroupKind)
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", migration.GroupKind, err)
		}
		// Discovery lags behind a CRD, and does not show one that serves no version.
		if plural == "" && migration.GroupKind.Kind != destination.Spec.Names.Kind {
			continue
		}
		plural = cmp.Or(plural, destination.Spec.Names.Plural)
		c := m.run.CRD(plural + "." + migration.GroupKind.Group)
		if err := errors.Join(m.run.AwaitLocks(ctx), c.Load(ctx)); err != nil {
			return nil, err
		}
		if c.Live() != nil && crd.GroupKind(c.Live()) == migration.GroupKind {
			sources = append(sources, c)
		}
	}
	return sources, nil
}

// addMoves comes once the given CRDs have been added.
func (m *upgrade) addMoves(sources []*install.CRD, emitter *objects.Emitter) {
	for _, c := range sources {
		if m.named(c.Name) == nil {
			f := &forward{backup: m.run.Backup(), facts: method.Facts{Old: c.Live(), Live: c.Live(), Target: history.Shipped(c.Live(), nil)}}
			u := m.addCRD(c, staying{f}, journal.NewIndex(m.run.Backup(), c.Name))
			m.forwards[u], u.strategy = f, method.Unchanged(c.Live())
		}
		m.addMove(c, m.run.CRD(m.request.destinationOf(crd.GroupKind(c.Live())).Name))
	}
	m.moves.Emitter = emitter
}

// routeMoves settles each move's way, before or after the run has upgraded those sources that it is given.
func (m *upgrade) routeMoves(afterUpgrade bool) error {
	for _, mv := range m.moves.Moves {
		if err := mv.Route(m.request.Migrations, m.ageOf(mv, afterUpgrade), m.forwards[m.named(mv.Destination.Name)].facts.Target); err != nil {
			return err
		}
	}
	return nil
}

func (m *upgrade) ageOf(mv *move.Move, afterUpgrade bool) int {
	source := m.named(mv.Source.Name)
	if kind := m.forwards[source].facts.Kind(); kind != nil && afterUpgrade {
		return len(kind.Migrations)
	}
	return m.forwards[source].facts.Included
}

// checkMoves makes both CRDs of each move that has anything to do a part of the run.
func (m *upgrade) checkMoves(ctx context.Context) error {
	if len(m.moves.Moves) == 0 {
		return nil
	}
	if err := m.routeMoves(false); err != nil {
		return err
	}
	checks := move.Checks{Deletes: m.request.DeleteMoved, BypassesWebhooks: m.request.BypassWebhooks || m.run.Exemption.MayStand(), Targets: map[string]*definition{}}
	for u, f := range m.forwards {
		checks.Targets[u.crd.Name] = f.facts.Target
	}
	busy, err := m.moves.Check(ctx, checks)
	for _, mv := range m.moves.Moves {
		if slices.Contains(busy, mv) || m.run.Backup().Has(journal.KindMove, mv.Source.Name) {
			m.named(mv.Source.Name).active, m.named(mv.Destination.Name).active, m.moving = true, true, append(m.moving, mv)
		}
	}
	if len(busy) > 0 && len(m.toStop) == 0 && !m.request.Stop.None {
		m.notes.Warn(problem.New(problem.NotStopped, "no operator is stopped for the move: the old one would go on acting on the originals, and take their dependents back").
			WithCure("pass --stop deployment/NAME, unless it is stopped already"))
	}
	return err
}

// moveObjects comes once every CRD is its target.
func (m *upgrade) moveObjects(ctx context.Context) error {
	if err := m.problems(); err != nil || len(m.moving) == 0 {
		return err
	}
	if err := m.routeMoves(true); err != nil {
		return err
	}
	moves := m.moves
	moves.Moves = m.moving
	for _, mv := range m.moving {
		mv.Begin()
		if m.run.Backup().Has(journal.KindMove, mv.Source.Name) {
			continue
		}
		record := &journal.Move{Destination: mv.Destination.Name, Included: m.ageOf(mv, true)}
		if _, err := m.run.Backup().Add(ctx, journal.Part{Kind: journal.KindMove, CRD: mv.Source.Name, Move: record}); err != nil {
			return err
		}
	}
	if err := moves.Carry(ctx); err != nil || m.problems() != nil || !m.request.DeleteMoved {
		return cmp.Or(err, m.problems())
	}
	return cmp.Or(moves.RemoveOriginals(ctx), m.problems())
}

func (m *upgrade) movePhases(mv *move.Move) []string {
	phases := []string{"check: every object, through the steps and against the new schema, its name, its namespace and its owners"}
	for _, o := range m.toStop {
		phases = append(phases, fmt.Sprintf("stop: scale %s to zero", operator.Describe(o.Workload)))
	}
	phases = append(phases,
		fmt.Sprintf("back up: each page of originals, to %s", m.run.Store()),
		fmt.Sprintf("move: create a copy of each in %s, owners first, and mark the original", mv.Destination.Name),
		"verify: with a fresh pass")
	if n := mv.Tally.Dependents; n > 0 {
		phases = append(phases, fmt.Sprintf("owner references: point %d at the copies", n))
	}
	if m.request.DeleteMoved {
		phases = append(phases, "delete: the originals, without their finalizers and without their dependents")
	}
	return phases
}
