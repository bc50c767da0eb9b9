package migrate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// lateWrites is what a watch sees from the last pass until the target is in force. A write
// in the wrong shape just before that is invisible to any later read.
type lateWrites struct {
	endpoint objects.Endpoint
	results  *results
	held     []objpath.Path
	watch    *kube.Watch

	mu sync.Mutex
	// seen holds each object's last revision for each state of its held fields.
	seen map[journal.Key][]*jsontree.Node
	// wrong names the objects that judge has found in the wrong shape.
	wrong []string
}

func (u *crdUpgrade) newLateWrites() *lateWrites {
	return &lateWrites{endpoint: u.endpoint(), results: u.results, held: u.strategy.Held, seen: map[journal.Key][]*jsontree.Node{}}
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

func (l *lateWrites) observe(object *jsontree.Node) {
	if l.results.isSettled(object) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := journal.KeyOf(object)
	revisions := l.seen[key]
	if last := len(revisions) - 1; last >= 0 {
		differs := func(path objpath.Path) bool { return !jsontree.Equal(revisions[last].Find(path), object.Find(path)) }
		if !slices.ContainsFunc(l.held, differs) {
			revisions = revisions[:last]
		}
	}
	l.seen[key] = append(revisions, object)
}

// take returns what has been seen so far, in the order of a list, which is that of the journal.
func (l *lateWrites) take() [][]*jsontree.Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Collect(maps.Values(l.seen))
	clear(l.seen)
	slices.SortFunc(all, func(a, b []*jsontree.Node) int { return strings.Compare(cr.Name(a[0]), cr.Name(b[0])) })
	return all
}

// takeLatest is for the time of the bridge, under which a later write has pruned nothing of an earlier one.
func (l *lateWrites) takeLatest() (latest []*jsontree.Node) {
	for _, revisions := range l.take() {
		latest = append(latest, revisions[len(revisions)-1])
	}
	return latest
}

// judge sorts what came too late for a pass under the bridge. It journals each object as the watch saw it, so that the
// next pass can tell whether the target has pruned it. It returns those that only have something to drop.
func (l *lateWrites) judge(ctx context.Context, p *pass) (untidy []*jsontree.Node, _ error) {
	var entries []*journal.Entry
	var doubts []journal.Note
	for _, revisions := range l.take() {
		work, err := l.worst(ctx, p, revisions)
		if err != nil {
			return nil, err
		}
		if work == nil {
			continue
		}
		seen := work.object.Live
		switch {
		case work.Faults == nil && !work.Reshapes && len(work.emits) == 0:
			untidy = append(untidy, seen)
		case work.Faults != nil && work.Faults[0].Code == problem.InDoubt:
			doubts = append(doubts, journal.Note{Object: seen, Doubt: work.Faults[0].Cause})
			fallthrough
		default:
			l.wrong = append(l.wrong, cr.Name(seen))
		}
		if work.Entry != nil && !work.IsJournalled {
			work.Entry.Emits = nil // the next pass journals those that it makes
			entries = append(entries, work.Entry)
		} else if work.Faults != nil && work.Faults[0].Code != problem.InDoubt && !work.object.IsOwn {
			doubts = append(doubts, journal.Note{Object: seen, Doubt: "it was written just as the run installed its target, which may have pruned it since"})
		}
	}
	if err := p.backup.Add(ctx, entries...); err != nil || len(doubts) == 0 {
		return untidy, err
	}
	return untidy, p.backup.AddPart(ctx, journal.Part{Kind: journal.KindNotes, Notes: doubts})
}

// worst returns the work for the last revision of an object that is in the wrong shape, or else for the last that needs
// a write, or nil.
func (l *lateWrites) worst(ctx context.Context, p *pass, revisions []*jsontree.Node) (worst *objectWork, _ error) {
	for _, seen := range slices.Backward(revisions) {
		if l.results.isSettled(seen) {
			break
		}
		history, err := p.backup.History(ctx, seen)
		if err != nil {
			return nil, err
		}
		work, err := p.planner.plan(ctx, plan.Object{Live: seen, History: history, IsOwn: l.results.stateOf(seen).isOwn})
		switch {
		case err != nil:
			return nil, err
		case work.Faults != nil || work.Reshapes || len(work.emits) > 0:
			return work, nil
		case worst == nil && (work.Rewrites() || work.Owners != nil):
			worst = work
		}
	}
	return worst, nil
}
