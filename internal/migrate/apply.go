package migrate

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// apply journals and writes the objects. It carries on past those that fail, and then every bridge stays.
func (p *pipeline) apply(ctx context.Context) error {
	err := kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		if u.startResults(); u.strategy.Method == method.Create || u.stays() {
			return nil
		}
		return u.runPass(ctx, u.newPass(), p.rewritePhase, func(string) {})
	})
	if err != nil {
		return err
	}
	return p.lookAgainIfProblems(ctx)
}

// lookAgainIfProblems ends a run that has any. It names the objects that have changed under it since they were written.
func (p *pipeline) lookAgainIfProblems(ctx context.Context) error {
	if p.problems() == nil {
		return nil
	}
	bridged := only(p.active(), func(u *crdUpgrade) bool { return len(u.strategy.Held) > 0 && u.crd.AcceptsBothShapes() })
	return cmp.Or(kube.EachCRD(bridged, func(u *crdUpgrade) error { return u.lookAgain(ctx) }), errProblems)
}

// lookAgain makes passes until one writes nothing, so that its look at each object comes after the run's last write.
func (u *crdUpgrade) lookAgain(ctx context.Context) error {
	for range maxRounds {
		pass := u.newPass()
		if err := u.runPass(ctx, pass, PhaseVerify, func(string) {}); err != nil || !pass.wrote.Load() {
			return err
		}
	}
	return nil
}

func (u *crdUpgrade) startResults() {
	if u.results == nil {
		u.results = newResults(u.predictions.halfWritten)
	}
}

// pass brings every object to the target that is not known to be there. It is safe for concurrent use.
type pass struct {
	crd      *install.CRD
	endpoint objects.Endpoint
	planner  planner
	views    views
	backup   *journal.Index
	results  *results
	// takesNewShape is true if the CRD that stands accepts a converted object.
	takesNewShape bool

	// wantsBridge is set by an object that has to wait for one.
	wantsBridge atomic.Bool
	// reshaped is set by an object that needs more than to have fields dropped.
	reshaped atomic.Bool
	// wrote is set by an object that needs any write.
	wrote atomic.Bool
}

func (u *crdUpgrade) newPass() *pass {
	return &pass{
		crd: u.crd, endpoint: u.endpoint(), planner: u.newPlanner(&u.results.notes), views: u.newViews(), backup: u.backup, results: u.results,
		takesNewShape: u.crd.AcceptsBothShapes(),
	}
}

// runPass writes one page while it reads and backs up the next. begun gets the
// resourceVersion from which a watch sees all that the pass does not.
func (u *crdUpgrade) runPass(ctx context.Context, p *pass, phase string, begun func(resourceVersion string)) error {
	workers, working := errgroup.WithContext(ctx)
	queue := newQueue()
	var done atomic.Int64
	advance := func(n int) {
		now := int(done.Add(int64(n)))
		u.progress.count(phase, u.crd.Name, now, max(u.predictions.counts.Total, now))
	}
	for range u.concurrency {
		workers.Go(func() error {
			for item := range queue.items {
				if err := p.write(working, item.work); err != nil {
					return err
				}
				queue.done(item)
				advance(1)
			}
			return nil
		})
	}
	workers.Go(func() error {
		defer close(queue.items)
		isFirst := true
		return u.longLists.list(working, p.endpoint, func(page kube.Page) error {
			if isFirst {
				isFirst = false
				begun(page.ResourceVersion)
			}
			plans, err := p.prepare(working, page)
			if err != nil {
				return err
			}
			advance(len(page.Items) - len(plans))
			return queue.send(working, plans, page)
		})
	})
	err := u.replacedOr(ctx, workers.Wait())
	p.saveNotes(ctx)
	if total := int(done.Load()); err == nil {
		u.progress.count(phase, u.crd.Name, total, total) // objects may have gone since the check
	}
	if kube.IsConversionFailure(err) {
		u.notes.Fail(conversionFault(err, u.strategy))
		return nil
	}
	return u.crd.Wrap(err)
}

// prepare plans the objects of one page, and backs them up.
func (p *pass) prepare(ctx context.Context, page kube.Page) (plans []*objectWork, _ error) {
	unsettled := slices.DeleteFunc(slices.Clone(page.Items), func(object *jsontree.Node) bool {
		return p.results.isSettled(object) || p.results.stateOf(object).effect == plan.Failed
	})
	if len(unsettled) == 0 {
		return nil, nil
	}
	views := p.views.withPage(ctx, page)
	if err := p.crd.Unchanged(ctx); err != nil {
		return nil, err
	}
	for _, object := range unsettled {
		history, err := p.backup.History(ctx, object)
		if err != nil {
			return nil, err
		}
		work, err := p.plan(ctx, plan.Object{Live: object, History: history}, views)
		if err != nil {
			return nil, err
		}
		if work != nil {
			plans = append(plans, work)
		}
	}
	return plans, p.save(ctx, plans...)
}

// plan returns nil for an object that has failed, or that this pass has to leave.
func (p *pass) plan(ctx context.Context, o plan.Object, views views) (_ *objectWork, err error) {
	listed := o.Live
	if o.Live, o.View, err = views.pair(ctx, p.endpoint, listed); o.Live == nil {
		return nil, p.fail(listed, err)
	}
	o.IsOwn = p.results.stateOf(listed).isOwn
	work, err := p.planner.plan(ctx, o)
	switch {
	case err != nil:
		return nil, err
	case work.Faults != nil:
		p.results.addUnwritten(listed, o.Unwritten)
		return nil, p.fail(listed, work.Faults)
	case work.NeedsBridge && !p.takesNewShape:
		p.wantsBridge.Store(true)
		return nil, nil
	case work.Reshapes:
		p.reshaped.Store(true)
	}
	if work.writes() {
		p.wrote.Store(true)
	}
	return work, nil
}

// save writes the entries that the journal lacks. A rollback can do without most of them, since a
// journal that takes no more may be just why the run is being undone.
func (p *pass) save(ctx context.Context, plans ...*objectWork) error {
	var entries []*journal.Entry
	areOptional := true
	for _, work := range plans {
		if work.Entry != nil && !work.IsJournalled {
			entries, areOptional = append(entries, work.Entry), areOptional && work.EntryIsOptional
		}
	}
	err := p.backup.Add(ctx, entries...)
	if err == nil || !areOptional || ctx.Err() != nil {
		return err
	}
	p.backup.Remember(entries...)
	return nil
}

// saveNotes lets the objects that have failed be edited and journalled anew. Without a note, such an edit is in doubt.
func (p *pass) saveNotes(ctx context.Context) {
	if notes := p.results.failed; len(notes) > 0 {
		p.results.failed = nil
		_ = p.backup.AddPart(ctx, journal.Part{Kind: journal.KindNotes, Notes: notes})
	}
}

// visit brings some objects to the target, as a pass does those of a list.
func (p *pass) visit(ctx context.Context, objects []*jsontree.Node) error {
	defer p.saveNotes(ctx)
	for items := range slices.Chunk(objects, kube.MaxPageLength) {
		plans, err := p.prepare(ctx, kube.Page{Items: items})
		if err == nil {
			err = kube.Together(plans, func(work *objectWork) error { return p.write(ctx, work) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
