package move

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Back is the rollback of a run's moves.
type Back struct {
	*Set
	// Force drops the edits that have no way back.
	Force bool

	mu sync.Mutex
	// twins holds, by the UID of a copy, its original. going holds the UIDs of the copies that the run has created.
	twins map[string]twin
	going map[string]bool
}

type twin struct {
	name      string
	reference *metav1.OwnerReference
}

// each calls do for every copy that the rollback has to do with, and again after a conflict.
func (b *Back) each(ctx context.Context, do func(*Move, *undoing) error) error {
	for _, m := range b.Moves {
		err := m.copies().List(ctx, func(page kube.Page) error {
			return each(b.Set, page.Items, func(listed *jsontree.Node) error {
				return m.fail(cr.Name(listed), listed, untilSettled(ctx, func(isFirst bool) (err error) {
					copied := listed
					if !isFirst {
						if copied, err = m.copies().Get(ctx, listed); copied == nil {
							return err
						}
					}
					u, err := m.newUndoing(ctx, copied, b.RunID(), b.Force)
					if u == nil || err != nil {
						return err
					}
					return do(m, u)
				}))
			})
		})
		if err != nil {
			return m.Destination.Wrap(err)
		}
	}
	return nil
}

// Check finds the copies that a rollback would lose an edit of. It writes nothing.
func (b *Back) Check(ctx context.Context) error {
	return b.each(ctx, func(m *Move, u *undoing) error {
		m.countUndoing(u)
		if u.goes {
			m.Tally.add(func(c *Counts) { c.Deleted++ })
		}
		return nil
	})
}

func (m *Move) countUndoing(u *undoing) {
	for _, warning := range u.warnings {
		m.Notes.Warn(warning, cr.Name(u.copy))
	}
	m.Tally.count(cr.Name(u.copy), changed)
	if u.want != nil && (u.live == nil || isTerminating(u.live)) {
		m.Notes.Warn(problem.New(problem.NotCarried, "an original that was deleted comes back as a new object, with another UID and creation time"), u.link.Name)
	}
}

// Undo brings the originals back, gives them their dependents, and deletes the copies.
func (b *Back) Undo(ctx context.Context) error {
	b.twins, b.going = map[string]twin{}, map[string]bool{}
	for _, phase := range []func(context.Context) error{b.finishRemoval, b.restoreAll, b.settleAll, b.returnDependents, b.removeCopies, b.unmark} {
		if err := phase(ctx); err != nil || b.Failed() || b.Notes.Failed() {
			return err
		}
	}
	return nil
}

// finishRemoval frees the names of the originals that a killed run has begun to delete.
func (b *Back) finishRemoval(ctx context.Context) error {
	going := map[string]bool{}
	err := b.each(ctx, func(_ *Move, u *undoing) error {
		if u.live != nil && isOrphaning(u.live) {
			b.mu.Lock()
			defer b.mu.Unlock()
			going[uidOf(u.live)] = true
		}
		return nil
	})
	if err != nil || len(going) == 0 {
		return err
	}
	// By now they own only other originals, which get their owners back by their copies.
	return b.release(ctx, originalKind, (*Move).originals, func(uid string) bool { return going[uid] }, func(d objects.Dependent) objects.Owners {
		owners := objects.Owners{}
		for uid := range d.APIVersions {
			if going[uid] {
				owners[uid] = nil
			}
		}
		return owners
	})
}

func (b *Back) restoreAll(ctx context.Context) error {
	return b.each(ctx, func(m *Move, u *undoing) error {
		m.countUndoing(u)
		original, err := b.restore(ctx, m, u)
		if err != nil {
			return err
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.going[uidOf(u.copy)] = u.goes; original != nil {
			b.twins[uidOf(u.copy)] = twin{u.link.Name, referenceTo(m.fromSchema.GroupVersionKind(), u.link.Name, uidOf(original))}
		}
		return nil
	})
}

// originalsOf returns those of some copies, as owners for a dependent in a namespace.
func (b *Back) originalsOf(uids []string, namespace string) objects.Owners {
	owners := objects.Owners{}
	for _, uid := range uids {
		if t, has := b.twins[uid]; has && canOwn(t.name, namespace) {
			owners[uid] = t.reference
		} else if b.going[uid] {
			owners[uid] = nil
		}
	}
	return owners
}

// ownersFor is for a dependent of copies that go.
func (b *Back) ownersFor(d objects.Dependent) objects.Owners {
	var uids []string
	for uid := range d.APIVersions {
		if b.going[uid] && !b.going[d.UID] {
			uids = append(uids, uid)
		}
	}
	owners := b.originalsOf(uids, d.Namespace)
	for _, original := range owners {
		if original == nil {
			b.Notes.Warn(problem.New(problem.OwnerOutOfReach, "the original of its owner is gone or in another namespace, so it is left with no such owner"), d.Name)
		}
	}
	return owners
}

func (b *Back) returnDependents(ctx context.Context) error {
	found, err := b.search(ctx, copyKind)
	if err != nil {
		return err
	}
	if len(found.unseen) > 0 && len(b.going) > 0 {
		b.Notes.Warn(problem.New(problem.OwnersUnchecked, "dependents cannot be looked for in %s: any that a copy has there are left with no owner", problem.SomeOf(found.unseen)))
	}
	return b.adopt(ctx, found.found, b.ownersFor)
}

// removeCopies looks at each once more, and deletes it on condition that no edit has come since.
func (b *Back) removeCopies(ctx context.Context) error {
	err := b.each(ctx, func(m *Move, u *undoing) error {
		if !u.goes || isOrphaning(u.copy) {
			return nil
		}
		if u.want != nil && (u.live == nil || !cr.Same(sharedContent, u.want, u.live)) {
			if _, err := b.restore(ctx, m, u); err != nil {
				return err
			}
		}
		err := orphan(ctx, m.copies(), u.copy)
		if err == nil {
			m.Tally.add(func(c *Counts) { c.Deleted++ })
		}
		return err
	})
	if err != nil || b.Failed() || len(b.going) == 0 {
		return err
	}
	return b.release(ctx, copyKind, (*Move).copies, func(uid string) bool { return b.going[uid] }, b.ownersFor)
}
