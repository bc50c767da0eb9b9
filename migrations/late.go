package migrations

import (
	"context"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// lateWrites is what a watch sees from the last pass until the target CRD is in force.
// An old-shaped write just before that is invisible to any later read.
type lateWrites struct {
	watch *kube.Watch
	old   oldWrites
	// oldShaped holds the objects in the old shape, and untidy those that only have
	// something to drop. They are read once the watch has stopped.
	oldShaped, untidy map[backup.Key]*jsontree.Node
}

func newLateWrites() *lateWrites {
	return &lateWrites{oldShaped: map[backup.Key]*jsontree.Node{}, untidy: map[backup.Key]*jsontree.Node{}}
}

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

func (j *job) watchFrom(ctx context.Context, resourceVersion string, late *lateWrites) {
	e := j.endpoint()
	// If it does not open, the round is repeated.
	late.watch, _ = j.client.Watch(ctx, e.path(), resourceVersion, func(object *jsontree.Node) { j.observe(e.decode(object), late) })
}

// observe sorts one write that the watch saw.
func (j *job) observe(object *jsontree.Node, late *lateWrites) {
	if j.isSettled(object) {
		return
	}
	c, err := j.convert(object)
	switch key := backup.KeyOf(object); {
	case err != nil || j.reshapes(c):
		late.old.add(j, object, c, true)
		late.oldShaped[key] = object
	case c.changed() || j.hasStaleOwners(object):
		late.untidy[key] = identityOf(object)
	}
}

// rescue backs up late writes in the old shape. If an object was written again while
// the target stood, that may have pruned such a write, and the backup alone has it.
func (j *job) rescue(ctx context.Context, objects map[backup.Key]*jsontree.Node) error {
	var entries []backup.Entry
	for _, seen := range objects {
		current, err := j.endpoint().get(ctx, seen)
		if err != nil {
			return err
		}
		if current == nil || sameRevision(current, seen) {
			continue
		}
		if now, err := j.convert(current); err != nil || j.reshapes(now) {
			continue // the next pass sees it
		}
		meant, err := j.convert(seen)
		if err == nil {
			if _, pending := progress(seen, meant.after, current); !pending {
				continue
			}
		}
		entries = append(entries, backup.Entry{Before: seen, Later: true})
		f := j.oldWriterFault(seen, meant, nil)
		f.cause += ", and a write under the new CRD has pruned what it wrote last; the backup has that"
		j.tally.fail(f, nameOf(seen))
	}
	return j.index.Add(ctx, entries)
}

// sweep writes once more the objects that got a removed field back at the last
// moment. The target hides that field, and any write now takes it out of etcd.
func (j *job) sweep(ctx context.Context, objects map[backup.Key]*jsontree.Node) error {
	e, result := j.endpoint(), &passResult{}
	j.bridged = true // what is left to change is valid under the target
	for _, known := range objects {
		object, err := e.get(ctx, known)
		if err != nil {
			return err
		}
		if object == nil {
			continue
		}
		tasks, err := j.prepare(ctx, kube.Page{Items: []*jsontree.Node{object}}, result)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			t.touch = true
			if err := j.carryOut(ctx, t, result); err != nil {
				return err
			}
		}
	}
	return nil
}
