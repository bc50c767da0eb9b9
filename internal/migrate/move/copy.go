package move

import (
	"context"

	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// writeCopy takes up to three writes: the object, its status, and its field owners with the finished
// link. owned is the original with the owners that the copy is to have.
func (m *Move) writeCopy(ctx context.Context, w *work, owned *jsontree.Node) (object *jsontree.Node, err error) {
	copies, link := m.copies(), w.link
	object = w.live
	note := func(parts ...part) {
		now := digestsOf(object)
		for _, part := range parts {
			*part(&link.Copy) = *part(&now)
		}
	}
	if main, parts := m.mainOf(w, owned); main != nil {
		write := copies.Update
		if object == nil {
			write = copies.Create
		}
		if object, err = write(ctx, main); err != nil {
			return nil, err
		}
		note(parts...)
	}
	if copies.StatusApart && (w.copy == nil || w.carries.status) && w.want.Get("status") != nil {
		if object, err = copies.UpdateStatus(ctx, cr.Assemble(object, object, w.statusFor(object))); err != nil {
			return nil, err
		}
		note(status)
	}
	owners, err := m.ownersOfCopy(w, owned, object)
	if err == nil {
		object, err = handedOver(annotated(withoutAnnotations(object, marks.KeepCopyAnnotation), marks.MovedFromAnnotation, link.String()), owners, marks.MovedFromAnnotation)
	}
	if err != nil {
		return nil, problem.New(problem.OwnershipLost, "%v", err)
	}
	return copies.Update(ctx, object)
}

// mainOf returns the first write, or nil if there is none, and the parts that it sets. Its link is
// right for whoever finds the copy after a kill.
func (m *Move) mainOf(w *work, owned *jsontree.Node) (object *jsontree.Node, parts []part) {
	isApart, link := m.copies().StatusApart, w.link
	switch {
	case w.live == nil:
		object, parts = withMetadata(w.want, "ownerReferences", owned.Get("metadata", "ownerReferences")), []part{spec, metadata, status}
		if isApart {
			object, link.Original.Status = schemacheck.Defaulted(m.toSchema, cr.Without(object, "status")), ""
		}
	case w.carries.spec || w.carries.metadata || w.carries.status && !isApart:
		object = w.live
		if w.carries.metadata {
			object, parts = cr.WithSpec(withShared(object, w.want, object), object), append(parts, metadata)
		}
		if w.carries.spec {
			object, parts = cr.WithSpec(object, w.want), append(parts, spec)
		}
		if w.carries.status && !isApart {
			object, parts = cr.Assemble(object, object, w.want), append(parts, status)
		} else if w.carries.status {
			link.Original.Status = w.copy.link.Original.Status
		}
	default:
		return nil, nil
	}
	meant := digestsOf(object)
	for _, part := range parts {
		*part(&link.Copy) = *part(&meant)
	}
	link.Pending = true
	return annotated(object, marks.MovedFromAnnotation, link.String()), parts
}

// statusFor returns want, but with the fields of the status that the new operator has been quicker to write.
func (w *work) statusFor(copied *jsontree.Node) *jsontree.Node {
	if w.copy == nil || w.copy.digests.Status == w.copy.link.Copy.Status || !w.want.Get("status").Is(jsontree.Object) {
		return w.want
	}
	merged, object := cr.Without(w.want.Get("status")), cr.Without(w.want)
	for _, field := range copied.Get("status").Members() {
		merged.Set(field.Key, field.Value)
	}
	object.Set("status", merged)
	return object
}

// ownersOfCopy returns the original's field owners, at the copy's paths.
func (m *Move) ownersOfCopy(w *work, owned, copied *jsontree.Node) (managedfields.Entries, error) {
	if w.result == nil {
		return nil, nil
	}
	entries, err := managedfields.Of(owned)
	if err != nil {
		return nil, err
	}
	return m.translator.Translate(entries.Without(marks.MoveManager), func(string) bool { return true }, owned, copied, w.result.Origin)
}
