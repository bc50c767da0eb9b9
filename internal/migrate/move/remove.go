package move

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// An object that has a twin is deleted so that nothing else comes of it. It first loses its finalizers,
// so that no operator cleans up after it. And it is deleted with the policy Orphan, so that a dependent
// which no search has found is not collected.

// RemoveOriginals deletes those whose copies are like them. One that has been edited meanwhile is carried over first.
func (s *Set) RemoveOriginals(ctx context.Context) error {
	v, err := s.newSurvey(ctx, func(*Move, *pairPlan) error { return nil })
	if err != nil || s.Failed() {
		return err
	}
	for _, m := range s.Moves {
		err := m.originals().List(ctx, func(page kube.Page) error {
			return s.removePage(ctx, v, m, slices.DeleteFunc(page.Items, func(o *jsontree.Node) bool { return isOrphaning(o) || v.pairs[uidOf(o)] == nil }))
		})
		if err != nil || s.Failed() {
			return err
		}
	}
	return s.release(ctx, originalKind, (*Move).originals, func(uid string) bool { return v.pairs[uid] != nil }, v.ownersFor)
}

// mayBeDeleted returns a fault for an original that has moved once, and has no copy in the destination now.
func (p *pairPlan) mayBeDeleted() error {
	if p.copyName != "" {
		return nil
	}
	return problem.New(problem.NoCopy, "it is to be deleted, and its copy in %s is gone or has moved on", p.mark.CRD).
		WithCure("to have it moved anew, remove its annotation %s; if it is not needed, delete it yourself", marks.MovedToAnnotation)
}

func (s *Set) removePage(ctx context.Context, v *survey, m *Move, originals []*jsontree.Node) error {
	if err := m.unchanged(ctx); err != nil {
		return err
	}
	var entries []*journal.Entry
	for _, original := range originals {
		entries = append(entries, &journal.Entry{Before: original, Deletes: true, Later: true})
	}
	if err := m.Backup.Add(ctx, entries...); err != nil {
		return err
	}
	return each(s, originals, func(listed *jsontree.Node) error {
		return m.fail(cr.Name(listed), listed, untilSettled(ctx, func(isFirst bool) error {
			w, err := s.workToRemove(ctx, m, listed, isFirst)
			if w == nil || err != nil {
				return err
			}
			if err := w.mayBeDeleted(); err != nil {
				return err
			}
			original, err := s.carry(ctx, v, m, w)
			if err == nil {
				err = orphan(ctx, m.originals(), original)
			}
			if err == nil {
				m.Tally.add(func(c *Counts) { c.Deleted++ })
			}
			return err
		}))
	})
}

// workToRemove returns nil if the original has gone meanwhile. What it reads anew, it backs up.
func (s *Set) workToRemove(ctx context.Context, m *Move, listed *jsontree.Node, isFirst bool) (*work, error) {
	if isFirst {
		return s.newWork(ctx, m, listed, false)
	}
	w, err := s.renew(ctx, m, listed)
	if w == nil || isOrphaning(w.original) {
		return nil, err
	}
	entry := w.entry()
	entry.Deletes = true
	return w, m.Backup.Add(ctx, entry)
}

// orphan deletes an object, on condition that it is as it was read.
func orphan(ctx context.Context, e objects.Mover, object *jsontree.Node) (err error) {
	// Without its last finalizer, one that is terminating would go at once, and its dependents after it.
	if isTerminating(object) {
		if err := e.Orphan(ctx, object); err != nil {
			return err
		}
		if object, err = e.Get(ctx, object); object == nil {
			return err
		}
		kept := jsontree.NewArray(slices.DeleteFunc(finalizersOf(object), func(f *jsontree.Node) bool { return f.Text() != metav1.FinalizerOrphanDependents })...)
		_, err = e.Update(ctx, withMetadata(object, "finalizers", kept))
		return err
	}
	if len(finalizersOf(object)) > 0 {
		if object, err = e.Update(ctx, withMetadata(object, "finalizers", nil)); err != nil {
			return err
		}
	}
	return e.Orphan(ctx, object)
}

func finalizersOf(object *jsontree.Node) (all []*jsontree.Node) {
	for _, m := range object.Get("metadata", "finalizers").Members() {
		all = append(all, m.Value)
	}
	return all
}

// isOrphaning reports whether an object waits for nothing but the garbage collector.
func isOrphaning(object *jsontree.Node) bool {
	finalizers := finalizersOf(object)
	return isTerminating(object) && len(finalizers) == 1 && finalizers[0].Text() == metav1.FinalizerOrphanDependents
}

// collectorTime lets the garbage collector come to know a new kind, which it looks for twice a minute.
const collectorTime = 90 * time.Second

// release sees the orphaned objects of one side off. It gives a dependent that has come meanwhile to
// the other. Where it can look everywhere for those, it need not wait for the garbage collector.
func (s *Set) release(ctx context.Context, side func(*Move) schema.GroupKind, endpoint func(*Move) objects.Mover,
	isGoing func(uid string) bool, ownersFor func(objects.Dependent) objects.Owners,
) error {
	found, err := s.search(ctx, side)
	if err == nil {
		err = s.adopt(ctx, found.found, ownersFor)
	}
	if err != nil || s.Failed() || s.Notes.Failed() {
		return err
	}
	deadline := time.Now().Add(collectorTime)
	for _, m := range s.Moves {
		e := endpoint(m)
		for {
			var left []string
			err := e.List(ctx, func(page kube.Page) error {
				going := slices.DeleteFunc(page.Items, func(o *jsontree.Node) bool { return !isGoing(uidOf(o)) || !isOrphaning(o) })
				for _, object := range going {
					left = append(left, cr.Name(object))
				}
				if !found.isComplete {
					return nil
				}
				return each(s, going, func(object *jsontree.Node) error { return m.fail(cr.Name(object), object, letGo(ctx, e, object)) })
			})
			if err != nil || s.Failed() {
				return err
			}
			if len(left) == 0 {
				break
			}
			if time.Now().After(deadline) {
				m.Notes.Fail(problem.New(problem.Terminating, "it is deleted, and the garbage collector has yet to let go of its dependents").WithCure("run again once that is at work"), left...)
				return nil
			}
			if err := kube.Sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

func letGo(ctx context.Context, e objects.Mover, object *jsontree.Node) error {
	return untilSettled(ctx, func(isFirst bool) (err error) {
		fresh := object
		if !isFirst {
			if fresh, err = e.Get(ctx, object); fresh == nil {
				return err
			}
		}
		_, err = e.Update(ctx, withMetadata(fresh, "finalizers", nil))
		return err
	})
}
