package move

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// restore gives an original its content, and returns it, or nil if it stays deleted. A new one has no owners and no finalizers yet.
func (b *Back) restore(ctx context.Context, m *Move, u *undoing) (object *jsontree.Node, err error) {
	if u.want == nil {
		return nil, nil
	}
	if slices.ContainsFunc(u.warnings, func(f *problem.Fault) bool { return f.Code == problem.ValueDropped }) {
		if err := m.Backup.Add(ctx, &journal.Entry{Before: u.copy, Undoes: true, Later: true}); err != nil {
			return nil, err
		}
	}
	originals, mark := m.originals(), marks.Link{CRD: m.Destination.Name, Name: cr.Name(u.copy), Run: u.link.Run, Pending: true}
	mark.Original.Spec, mark.Original.Metadata = u.link.Original.Spec, u.link.Original.Metadata
	want, main := annotated(u.want, marks.MovedToAnnotation, mark.String()), cr.Part(sharedContent)
	if originals.StatusApart {
		main = sharedMain
	}
	wasPending, _ := linkOf(u.live, marks.MovedToAnnotation) // a damaged one is written over
	switch object = u.live; {
	case object == nil:
		object, err = originals.Create(ctx, asNew(want))
	case !cr.Same(main, u.want, object):
		object, err = originals.Update(ctx, withShared(object, want, want))
	case wasPending != nil && wasPending.Pending && object.Get("status") == nil && u.saved != nil:
		want = cr.Assemble(want, want, u.statusAfterKill(m))
	}
	if err != nil || !originals.StatusApart || want.Get("status") == nil || cr.Same(cr.Status, want, object) {
		return object, err
	}
	return originals.UpdateStatus(ctx, cr.Assemble(object, object, want))
}

// statusAfterKill is for an original that a killed rollback has created, and not given its status.
func (u *undoing) statusAfterKill(m *Move) *jsontree.Node {
	if edited, lost := m.withEdits(u.saved, u.copy, cr.Status); lost == "" && u.goes {
		return edited
	}
	return u.saved
}

// settleAll comes once all originals are there, since they may own each other.
func (b *Back) settleAll(ctx context.Context) error {
	return b.each(ctx, func(m *Move, u *undoing) error {
		if u.want == nil || u.live == nil {
			return nil
		}
		object, err := b.settled(u)
		if err == nil && !jsontree.Equal(object, u.live) {
			_, err = m.originals().Update(ctx, object)
		}
		if err != nil || !u.needsOwners() {
			return err
		}
		return b.handOver(ctx, m, u)
	})
}

func (u *undoing) isRecreated() bool { return uidOf(u.live) != u.link.UID }

func (u *undoing) needsOwners() bool {
	mark, _ := linkOf(u.live, marks.MovedToAnnotation) // a damaged one is removed
	return mark != nil && mark.Pending || len(finalizersOf(u.saved)) > len(finalizersOf(u.live))
}

// settled returns an original with what the run has taken from it: its finalizers, and its owners.
func (b *Back) settled(u *undoing) (*jsontree.Node, error) {
	object := u.live
	mark, err := linkOf(object, marks.MovedToAnnotation)
	isNew := mark != nil && mark.Pending && u.isRecreated()
	if len(finalizersOf(object)) == 0 && len(finalizersOf(u.saved)) > 0 && (isNew || !u.isRecreated()) {
		object = withMetadata(object, "finalizers", u.saved.Get("metadata", "finalizers"))
	}
	// The copy's owners are all there, and an original that has lost one has lost it to the run's deletions.
	owners := b.originalsOf(ownerUIDs(u.copy), namespaceIn(u.link.Name))
	references := slices.Clone(object.Get("metadata", "ownerReferences").Members())
	for _, reference := range owners.Apply(u.copy).Get("metadata", "ownerReferences").Members() {
		uid := reference.Value.Get("uid").Text()
		isOriginal := !slices.Contains(ownerUIDs(u.copy), uid)
		isInReach := namespaceIn(u.link.Name) == namespaceIn(cr.Name(u.copy)) || slices.Contains(ownerUIDs(u.saved), uid)
		if !slices.Contains(ownerUIDs(object), uid) && (isOriginal || isNew && isInReach) {
			references = append(references, reference)
		}
	}
	if len(references) > 0 {
		var values []*jsontree.Node
		for _, reference := range references {
			values = append(values, reference.Value)
		}
		object = withMetadata(object, "ownerReferences", jsontree.NewArray(values...))
	}
	return object, err
}

// handOver gives the fields that the rollback has written to those who had them, and ends the original's restoration.
func (b *Back) handOver(ctx context.Context, m *Move, u *undoing) error {
	object, err := m.originals().Get(ctx, u.live)
	if object == nil {
		return err
	}
	var earlier managedfields.Entries
	if u.saved != nil {
		if earlier, err = managedfields.Of(sameOwners(u.saved, object).Apply(u.saved)); err != nil {
			return err
		}
	}
	if mark, _ := linkOf(object, marks.MovedToAnnotation); mark != nil {
		mark.Pending = false
		object = annotated(object, marks.MovedToAnnotation, mark.String())
	}
	if object, err = handedOver(object, earlier, marks.MovedToAnnotation); err == nil {
		_, err = m.originals().Update(ctx, object)
	}
	return err
}

// sameOwners returns the owners that an object has now in place of those that it had, going by kind and name.
func sameOwners(before, now *jsontree.Node) objects.Owners {
	owners := objects.Owners{}
	for _, was := range before.Get("metadata", "ownerReferences").Members() {
		for _, is := range now.Get("metadata", "ownerReferences").Members() {
			name, uid := is.Value.Get("name").Text(), is.Value.Get("uid").Text()
			if cr.Kind(was.Value).GroupKind() == cr.Kind(is.Value).GroupKind() && was.Value.Get("name").Text() == name && was.Value.Get("uid").Text() != uid {
				owners[was.Value.Get("uid").Text()] = referenceTo(cr.Kind(is.Value), name, uid)
			}
		}
	}
	return owners
}

// unmark takes the run's links off the originals.
func (b *Back) unmark(ctx context.Context) error {
	for _, m := range b.Moves {
		err := m.originals().List(ctx, func(page kube.Page) error {
			return each(b.Set, page.Items, func(listed *jsontree.Node) error {
				return m.fail(cr.Name(listed), listed, untilSettled(ctx, func(isFirst bool) (err error) {
					original := listed
					if !isFirst {
						if original, err = m.originals().Get(ctx, listed); original == nil {
							return err
						}
					}
					return m.unmark(ctx, original, b.RunID())
				}))
			})
		})
		if err != nil {
			return m.Source.Wrap(err)
		}
	}
	return nil
}

func (m *Move) unmark(ctx context.Context, original *jsontree.Node, runID string) error {
	mark, err := linkOf(original, marks.MovedToAnnotation)
	if mark == nil || mark.Run != runID {
		return err
	}
	object := withoutAnnotations(original, marks.MovedToAnnotation)
	if entries, err := managedfields.Of(original); err == nil && len(entries.Without(marks.MoveManager)) < len(entries) {
		encoded, err := entries.Without(marks.MoveManager).Encode()
		if err != nil {
			return err
		}
		object = withMetadata(object, "managedFields", encoded)
	}
	_, err = m.originals().Update(ctx, object)
	return err
}
