package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// lateWrites is what a watch sees from the last pass until the target is in force. A write
// in the wrong shape just before that is invisible to any later read.
type lateWrites struct {
	endpoint objects.Endpoint
	planner  planner
	results  *results
	backup   *journal.Index

	watch *kube.Watch
	old   oldWrites
	// oldShaped holds the objects in the wrong shape, and untidy those that only have
	// something to drop. They are read once the watch has stopped.
	oldShaped, untidy map[journal.Key]*jsontree.Node
}

func (u *crdUpgrade) newLateWrites() *lateWrites {
	e := u.endpoint()
	return &lateWrites{
		endpoint: e, planner: u.newPlanner(e, &u.results.notes), results: u.results, backup: u.backup,
		oldShaped: map[journal.Key]*jsontree.Node{}, untidy: map[journal.Key]*jsontree.Node{},
	}
}

// watchFrom opens the watch. If that fails, the round is repeated.
func (l *lateWrites) watchFrom(ctx context.Context, resourceVersion string) {
	l.watch, _ = l.endpoint.Watch(ctx, resourceVersion, l.observe)
}

func (l *lateWrites) stop() { l.watch.Stop() }

func (l *lateWrites) isOpen() bool {
	if l.watch == nil {
		return false
	}
	select {
	case <-l.watch.Done:
		return false
	default:
		return true
	}
}

// observe sorts one write. It goes by the object alone, since a watch that waited for the
// backup would fall behind; whatever it takes for wrong, the next pass judges in full.
func (l *lateWrites) observe(object *jsontree.Node) {
	if l.results.isSettled(object) {
		return
	}
	seen := l.planner.common
	seen.Live, seen.Progress, seen.Intruders = object, l.results.progressOf(object), nil
	seen.History.Verified = l.backup.Verified()
	change, key := l.planner.transform.Plan(seen), journal.KeyOf(object)
	if change.Faults != nil {
		change.Blame = func() *problem.Fault { return change.Faults[0] }
	}
	switch {
	case change.Blame != nil:
		l.old.add(object, change.Blame, true)
		l.oldShaped[key] = object
	case change.Rewrites() || change.Owners != nil:
		l.untidy[key] = cr.Identity(object)
	}
}
