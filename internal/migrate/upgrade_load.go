package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/hold"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// resumption is what the backup of an unfinished run tells of the run as a whole.
type resumption struct {
	// altered is true if it has done more to some object than store it again.
	altered bool
}

// rollingBackError refuses an upgrade of a CRD whose rollback has not finished.
type rollingBackError struct{ crd string }

func (e *rollingBackError) Error() string {
	return fmt.Sprintf("a rollback of %s did not finish: run crdshift rollback %[1]s again", e.crd)
}

// load reads the CRDs, and the backup of a run on them that did not finish.
func (m *upgrade) load(ctx context.Context) error {
	var crds []*install.CRD
	for _, given := range m.request.CRDs {
		crds = append(crds, m.run.CRD(given.Name))
	}
	if err := kube.EachCRD(crds, func(c *install.CRD) error { return c.Load(ctx) }); err != nil {
		return err
	}
	sources, err := m.findSources(ctx)
	if err != nil {
		return err
	}
	if err := m.findUnfinished(ctx, slices.Concat(crds, sources)); err != nil {
		return err
	}
	if m.resumed == nil {
		m.run.FollowEarlierRuns(ctx)
	}
	emitter := &objects.Emitter{Client: m.run.Client, Targets: m.request.CRDs, Schemas: m.schemas}
	for i, given := range m.request.CRDs {
		m.add(crds[i], m.request.asReleased(given, crds[i].Live()), emitter)
	}
	m.addMoves(sources, emitter)
	if err := m.loadHolds(ctx); err != nil {
		return err
	}
	if m.resumed != nil {
		if err := m.readBackup(ctx); err != nil {
			return err
		}
	}
	return inOrder(ctx, m.loadHistories, m.expand)
}

func (m *upgrade) findUnfinished(ctx context.Context, crds []*install.CRD) error {
	var unfinished *install.CRD
	var unmarked []*install.CRD
	for _, c := range crds {
		switch live, mark := c.Live(), c.Mark(); {
		case live == nil:
		case live.DeletionTimestamp != nil:
			return fmt.Errorf("CRD %s is being deleted", c.Name)
		case mark == nil && bridge.IsPrivate(live):
			return fmt.Errorf("CRD %s is a run's bridge, but has lost the annotation %s: crdshift rollback %[1]s", c.Name, marks.RunAnnotation)
		case mark == nil:
			unmarked = append(unmarked, c)
		case mark.State == marks.Finished:
		case mark.State == marks.RollingBack:
			return &rollingBackError{c.Name}
		case unfinished != nil && unfinished.Mark().ID != mark.ID:
			return fmt.Errorf("%s and %s each have an unfinished run of their own: migrate them one at a time", unfinished.Name, c.Name)
		default:
			unfinished = c
		}
	}
	if unfinished == nil && !m.run.ResumeUnmarked(ctx, unmarked) {
		return nil
	}
	m.resumed, m.underWay = &resumption{}, true
	if unfinished == nil {
		return nil
	}
	m.run.Adopt(unfinished.Mark())
	return m.run.Resume(ctx, unfinished)
}

func (m *upgrade) add(c *install.CRD, given *definition, emitter *objects.Emitter) {
	named := m.request.namedConversion(given)
	index := journal.NewIndex(m.run.Backup(), c.Name)
	f := &forward{backup: m.run.Backup(), index: index, facts: method.Facts{
		Old: c.Live(), Live: c.Live(), Target: newTarget(given, named, m.request.Migrations.Kind(crd.GroupKind(given))), Migrations: m.request.Migrations,
		TargetSchema: m.schemas.Get(crd.GroupKind(given).WithVersion(crd.StorageVersion(given))),
		Named:        named, Hosted: m.run.Webhook.Conversion(), WithoutWebhook: m.request.WithoutWebhook,
		BeforeRelease: m.request.Installation != "" && m.request.Hook != PostHook,
	}}
	f.target = plan.NewTarget(f.facts.TargetSchema, m.schemas)
	u := m.addCRD(c, f, index)
	u.emitter = emitter
	m.forwards[u] = f
}

// addCRD starts the work on a CRD, in either direction.
func (p *pipeline) addCRD(c *install.CRD, d direction, index *journal.Index) *crdUpgrade {
	u := &crdUpgrade{
		crd: c, direction: d, backup: index, hold: holdState{Hold: hold.New(p.run.Client, p.run.Settle, c.Name)}, settle: p.run.Settle, client: p.run.Client,
		webhook: p.run.Webhook, concurrency: p.run.Concurrency, progress: p.progress, longLists: p.longLists, run: plan.Run{ID: p.run.Backup().ID, CRD: c.Name}, predictions: newPredictions(),
	}
	p.upgrades = append(p.upgrades, u)
	return u
}

// readBackup reads all of it, so that any damage shows before a change is made.
func (m *upgrade) readBackup(ctx context.Context) error {
	var failures []error
	err := m.run.Backup().Each(ctx, func(part *journal.Part) {
		m.noteOriginals(part)
		if part.Move != nil && !slices.ContainsFunc(m.moves.Moves, func(mv *move.Move) bool { return mv.Source.Name == part.CRD }) {
			failures = append(failures, fmt.Errorf("the unfinished run moves the objects of %s: give it that Migration again, or run crdshift rollback %[1]s", part.CRD))
		}
		u := m.named(part.CRD)
		if u == nil {
			return
		}
		f := m.forwards[u]
		if record := part.Record; record != nil {
			f.recorded, f.facts.Resumed, f.facts.Old, u.run.Since = record, record, record.Old, record.Since
		}
		u.backup.Note(part)
		m.resumed.altered = m.resumed.altered || alters(part, f.facts.Target)
	})
	for _, u := range m.upgrades {
		if record := m.forwards[u].recorded; record != nil && u.crd.Live() != nil && u.crd.WasReplaced(record.Old) {
			u.noticeReplacement()
		}
	}
	return errors.Join(err, errors.Join(failures...))
}

func alters(part *journal.Part, target *definition) bool {
	return len(part.Owned) > 0 || slices.ContainsFunc(part.Objects, func(e journal.Entry) bool {
		return e.After != nil || len(e.Emits) > 0 || plan.HasStaleOwners(target, e.Before)
	})
}
