package migrations

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// state is all that a run remembers of an object between passes.
type state struct {
	// revision stands for the resourceVersion at which it was known to be right.
	revision uint64
	outcome  outcome
}

var hashSeed = maphash.MakeSeed()

func revisionOf(object *jsontree.Node) uint64 {
	return maphash.String(hashSeed, object.Get("metadata", "resourceVersion").Text())
}

func (j *job) stateOf(object *jsontree.Node) state {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.states[backup.KeyOf(object)]
}

func (j *job) isSettled(object *jsontree.Node) bool {
	return j.stateOf(object).revision == revisionOf(object)
}

// note records what became of an object, which is known to be right if settled.
func (j *job) note(object *jsontree.Node, result outcome, settled bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := backup.KeyOf(object)
	s := j.states[key]
	if result > s.outcome {
		j.tally.count(s.outcome, result)
		s.outcome = result
	}
	if settled {
		s.revision = revisionOf(object)
	}
	j.states[key] = s
}

// rewrite makes the first pass over every CRD. It carries on past objects that fail.
func (m *migration) rewrite(ctx context.Context) error {
	for _, j := range m.active() {
		warnings := j.tally.warnings
		j.tally = newTally()
		for _, w := range warnings {
			if w.Code != "Unchecked" {
				j.tally.warn(&fault{code: w.Code, cause: w.Cause, cure: w.Cure}, w.Objects...)
			}
		}
		if j.method != methodCreate {
			if _, err := j.pass(ctx, "rewrite", nil); err != nil {
				return err
			}
		}
	}
	return m.problems()
}

// passResult is what one pass over all objects saw.
type passResult struct {
	// again is true if the pass left something for the next one.
	again atomic.Bool
	// oldWrites holds the objects that it found in the old shape.
	oldWrites oldWrites
}

// pass brings every object to the target that is not known to be there. While one
// page is being written, the next is read and backed up. begun gets the resourceVersion
// from which a watch sees all that the pass does not.
func (j *job) pass(ctx context.Context, phase string, begun func(resourceVersion string)) (*passResult, error) {
	result, e := &passResult{}, j.endpoint()
	workers, working := errgroup.WithContext(ctx)
	queue := make(chan *task, 256)
	var done atomic.Int64
	tick := func() { j.m.progress(phase, j.name, int(done.Add(1)), max(j.expected, int(done.Load()))) }
	for range j.m.Concurrency {
		workers.Go(func() error {
			for t := range queue {
				if err := j.carryOut(working, t, result); err != nil {
					return err
				}
				tick()
			}
			return nil
		})
	}
	workers.Go(func() error {
		defer close(queue)
		return e.list(working, func(page kube.Page) error {
			if begun != nil {
				begun(page.ResourceVersion)
				begun = nil
			}
			tasks, err := j.prepare(working, page, result)
			if err != nil {
				return err
			}
			for range len(page.Items) - len(tasks) {
				tick()
			}
			for _, t := range tasks {
				select {
				case queue <- t:
				case <-working.Done():
					return context.Cause(working)
				}
			}
			return nil
		})
	})
	err := workers.Wait()
	if isConversionFailure(err) {
		j.tally.fail(j.conversionFault(err))
		return result, nil
	}
	return result, j.wrap(err)
}

// prepare plans the tasks of one page, and backs up its objects.
func (j *job) prepare(ctx context.Context, page kube.Page, result *passResult) (tasks []*task, err error) {
	objects := slices.DeleteFunc(slices.Clone(page.Items), j.isSettled)
	if len(objects) == 0 {
		return nil, nil
	}
	known := j.viewsOf(ctx, page)
	if err := j.unchanged(ctx); err != nil {
		return nil, err
	}
	var entries []backup.Entry
	for _, object := range objects {
		earlier, err := j.index.Latest(ctx, object)
		if err != nil {
			return nil, err
		}
		t, err := j.replan(ctx, object, known, earlier, result)
		if err = j.failObject(err, object); err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if tasks = append(tasks, t); t.unsaved {
			entries = append(entries, *t.entry)
		}
	}
	return tasks, j.index.Add(ctx, entries)
}

// replan is plan with what the run knows of the object. It returns nil for one that
// has to wait for a bridge.
func (j *job) replan(ctx context.Context, object *jsontree.Node, known views, earlier *backup.Entry, result *passResult) (*task, error) {
	view, err := j.viewOf(ctx, object, known)
	if err != nil {
		return nil, err
	}
	complete := j.stateOf(object).outcome != 0
	t, err := j.plan(ctx, object, view, earlier, complete)
	if complete && faultsIn(err) != nil {
		return nil, j.oldWriterFault(object, nil, faultsIn(err)[0])
	}
	if err != nil {
		return nil, err
	}
	if t.rewrites() && !j.bridged {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.loose = true
		result.again.Store(true)
		return nil, nil
	}
	if !t.resumed && j.reshapes(t.change) {
		result.oldWrites.add(j, object, t.change, complete)
	}
	return t, nil
}

// failObject records the faults of one object. It returns other errors, which end the run.
func (j *job) failObject(err error, object *jsontree.Node) error {
	all := faultsIn(err)
	if all == nil {
		return err
	}
	for _, f := range all {
		j.tally.fail(f, nameOf(object))
	}
	j.note(object, failed, false)
	return nil
}

// carryOut makes the writes of a task, and plans it anew after each conflict.
func (j *job) carryOut(ctx context.Context, first *task, result *passResult) error {
	t, what := first, unchanged
	stored, err := j.endpoint().storeLatest(ctx, first.current, func(object *jsontree.Node) (*write, error) {
		if object != first.current {
			if err := j.unchanged(ctx); err != nil {
				return nil, err
			}
			next, err := j.replan(ctx, object, nil, t.entry, result)
			if next == nil {
				t = nil
				return nil, err
			}
			if t = next; t.unsaved {
				if err := j.index.Add(ctx, []backup.Entry{*t.entry}); err != nil {
					return nil, err
				}
			}
		}
		if t.changed() {
			what = changed
		} else if t.touch || t.owners != nil {
			what = max(what, rewritten)
		}
		if !t.resumed {
			for _, e := range t.entry.Emits {
				if err := j.emit(ctx, e, false); err != nil {
					return nil, err
				}
			}
		}
		return &t.write, nil
	})
	if err != nil || stored == nil || t == nil {
		return j.failObject(err, first.current)
	}
	if t.changed() || t.owners != nil || len(t.entry.Emits) > 0 {
		j.altered.Store(true)
	}
	if t.changed() && j.stateOf(stored).outcome < changed {
		j.tally.note(t.change)
	}
	// A reply with more in it than was meant, or a resumed object, needs another look.
	settled := !t.resumed && jsontree.Equal(specOf(stored), specOf(t.want)) && jsontree.Equal(statusOf(stored), statusOf(t.want))
	if j.note(stored, what, settled); t.resumed {
		result.again.Store(true)
	}
	return nil
}
