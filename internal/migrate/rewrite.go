package migrate

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
)

// rewrite backs up and writes the objects, with one pass for each version that they have to be
// stored in. It carries on past objects that fail.
func (u *crdUpgrade) rewrite(ctx context.Context, phase string) error {
	u.startResults()
	if u.strategy.Method == method.Create || u.stays() {
		return nil
	}
	for i, storage := range u.strategy.StorageOrder {
		if i > 0 {
			if err := u.installBridge(ctx, storage); err != nil {
				return err
			}
		}
		if err := u.runPass(ctx, u.newPass(), phase, func(string) {}); err != nil {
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
	// laterVersions are those whose objects a later pass stores.
	laterVersions []string

	// wantsBridge is set by an object that has to wait for one.
	wantsBridge atomic.Bool
	oldWrites   oldWrites
}

func (u *crdUpgrade) newPass() *pass {
	e, order := u.endpoint(), u.strategy.StorageOrder
	return &pass{
		crd: u.crd, endpoint: e, planner: u.newPlanner(e, &u.results.notes), views: u.newViews(), backup: u.backup, results: u.results,
		takesNewShape: u.crd.AcceptsBothShapes(), laterVersions: order[slices.Index(order, e.Storage)+1:], oldWrites: oldWrites{since: u.run.Since},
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
		u.progress(phase, u.crd.Name, now, max(u.predictions.counts.Total, now))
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
	if total := int(done.Load()); err == nil {
		u.progress(phase, u.crd.Name, total, total) // objects may have gone since the check
	}
	if kube.IsConversionFailure(err) {
		u.notes.Fail(conversionFault(err, u.strategy))
		return nil
	}
	return u.crd.Wrap(err)
}

// prepare plans the objects of one page, and backs them up.
func (p *pass) prepare(ctx context.Context, page kube.Page) (plans []*objectWork, _ error) {
	unsettled := slices.DeleteFunc(slices.Clone(page.Items), p.results.isSettled)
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
		work, err := p.plan(ctx, object, views, history, p.results.progressOf(object))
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
func (p *pass) plan(ctx context.Context, object *jsontree.Node, views views, history journal.History, progress plan.Progress) (*objectWork, error) {
	live, view, err := views.pair(ctx, p.endpoint, object)
	if live == nil {
		return nil, p.fail(object, err)
	}
	work, err := p.planner.plan(ctx, live, view, history, progress)
	switch {
	case err != nil:
		return nil, err
	case work.Faults != nil:
		return nil, p.fail(object, work.Faults)
	case work.NeedsBridge && !p.takesNewShape:
		p.wantsBridge.Store(true)
		return nil, nil
	case work.writes() && slices.Contains(p.laterVersions, cr.Version(work.Want)):
		return nil, nil
	}
	if work.Blame != nil {
		p.oldWrites.add(live, work.Blame, progress == plan.Done)
	}
	return work, nil
}

// save writes the entries that the backup lacks.
func (p *pass) save(ctx context.Context, plans ...*objectWork) error {
	var entries []*journal.Entry
	for _, work := range plans {
		if !work.Saved {
			entries = append(entries, work.Entry)
		}
	}
	return p.backup.Add(ctx, entries...)
}
