package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// objectWork is the work on one object: what is known of it, and its change.
type objectWork struct {
	object plan.Object
	plan.Change
	// emits are the emitted objects that have to be written first.
	emits []journal.Emitted
}

func (p *objectWork) writes() bool { return p.Writes() || len(p.emits) > 0 }

// planner makes the plans of one pass over the objects. It is safe for concurrent use.
type planner struct {
	planner plan.Planner
	emitter *objects.Emitter
	// earlier may be nil.
	earlier *journal.Index
	// These are for plan.Object.
	held, wasHeld, bridged, confirming bool
	notes                              *problem.List
}

func (u *crdUpgrade) newPlanner(notes *problem.List) planner {
	run := u.run
	run.ReplacedAt = u.backup.State().ReplacedAt
	return planner{
		planner: u.direction.planner(u.strategy, run), emitter: u.emitter, earlier: u.earlier, notes: notes,
		held: u.hold.inForce, wasHeld: u.hold.WasBound(), bridged: u.crd.AcceptsBothShapes(),
	}
}

// plan returns an error only if that ends the run. An object's own faults are in its work.
func (p planner) plan(ctx context.Context, o plan.Object) (*objectWork, error) {
	o.Held, o.WasHeld, o.Bridged, o.Confirming = p.held, p.wasHeld, p.bridged, p.confirming
	if p.earlier != nil {
		earlier, err := p.earlier.History(ctx, o.Live)
		if err != nil {
			return nil, err
		}
		o.Earlier = earlier.Latest()
	}
	work := &objectWork{object: o, Change: p.planner.Plan(o)}
	for _, warning := range work.Warnings {
		p.notes.Warn(warning, cr.Name(o.Live))
	}
	if len(work.Emitted) == 0 {
		return work, nil
	}
	emits, err := p.emitter.Plan(ctx, o.Live, work.Emitted, o.History, p.notes)
	if work.emits = emits; len(emits) > 0 && work.Entry != nil {
		work.Entry.Emits, work.IsJournalled = emits, false
	}
	return work, work.fail(err)
}

// fail makes the faults in an error the plan's own, and returns any other error.
func (p *objectWork) fail(err error) error {
	faults := problem.In(err)
	if faults == nil {
		return err
	}
	p.Change = plan.Change{Effect: plan.Failed, Faults: faults}
	return nil
}

// views holds objects at the strategy's ViewVersion.
type views struct {
	// endpoint is nil if no views are needed.
	endpoint *objects.Endpoint
	known    map[journal.Key]*jsontree.Node
}

func (u *crdUpgrade) newViews() views {
	if version := u.strategy.ViewVersion(u.crd.Live()); version != "" {
		return views{endpoint: new(u.crd.Endpoint(version))}
	}
	return views{}
}

// withPage reads a page again. What that misses, of fetches.
func (v views) withPage(ctx context.Context, page kube.Page) views {
	if v.endpoint == nil || page.Query == nil {
		return v
	}
	older, _ := v.endpoint.SamePage(ctx, page)
	v.known = make(map[journal.Key]*jsontree.Node, len(older.Items))
	for _, object := range older.Items {
		v.known[journal.KeyOf(object)] = object
	}
	return v
}

// pair returns an object and its view at one revision, or nil if it is gone. The backup
// holds both, and a rollback would take any difference between them for the run's own change.
func (v views) pair(ctx context.Context, from objects.Endpoint, object *jsontree.Node) (live, view *jsontree.Node, err error) {
	live = object
	for range attempts {
		if view, err = v.of(ctx, live); err != nil {
			return nil, nil, err
		}
		if view == nil || cr.SameRevision(view, live) {
			return live, view, nil
		}
		if live, err = from.Get(ctx, object); live == nil || err != nil {
			return nil, nil, objects.Refusal(err, object)
		}
		if cr.SameRevision(view, live) {
			return live, view, nil
		}
	}
	return nil, nil, outrun()
}

// of returns an object's view, which may be of a later revision, or nil if there is none to be had.
func (v views) of(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	if view := v.known[journal.KeyOf(object)]; v.endpoint == nil || view != nil && cr.SameRevision(view, object) {
		return view, nil
	}
	view, err := v.endpoint.Get(ctx, object)
	return view, objects.Refusal(err, object)
}
