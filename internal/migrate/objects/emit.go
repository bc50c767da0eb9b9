package objects

import (
	"context"
	"net/http"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Try creates an object as a dry run, and reports whether the run would create it. One whose
// CRD is part of the run has been checked by Plan, and may have no place yet.
func (m *Emitter) Try(ctx context.Context, e journal.Emitted, notes *problem.List) (bool, error) {
	if m.Schemas.Get(cr.Kind(e.Object)) != nil {
		return true, nil
	}
	_, skipped, err := m.create(ctx, e, true, notes)
	return !skipped, err
}

// create returns no object if there is one already.
func (m *Emitter) create(ctx context.Context, e journal.Emitted, dryRun bool, notes *problem.List) (_ *jsontree.Node, skipped bool, _ error) {
	object, err := m.Client.Object(ctx, kube.Request{
		Method: http.MethodPost, Path: path.Dir(e.Path), Query: strict, Body: e.Object.Bytes(), Manager: marks.EmitManager, DryRun: dryRun, Paced: true,
	})
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		notes.Warn(problem.New(problem.EmitSkipped, "an emitted %s is not created, since its namespace is being deleted", e.Object.Get("kind").Text()), cr.Name(e.Object))
		return nil, true, nil
	case apierrors.IsAlreadyExists(err):
		return nil, false, nil
	}
	return object, false, emitFault(err, e)
}

// Emit creates an object, or brings one that the run has created up to date with its source.
// Then it gives up its fields, so that whoever applies it later meets no conflict. history
// is the source's from before this entry. It reports whether the object is new.
func (m *Emitter) Emit(ctx context.Context, e journal.Emitted, history journal.History, notes *problem.List) (isNew bool, _ error) {
	created, skipped, err := m.create(ctx, e, false, notes)
	if skipped || err != nil {
		return false, err
	}
	earlier := emittedEarlier(history, e)
	err = kube.OnConflict(ctx, func() (err error) {
		object := created
		created = nil
		if object == nil {
			if object, err = m.Client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true}); err != nil {
				return err
			}
		}
		if !isEmittedFrom(object, e) {
			warnKept(notes, e)
			return nil
		}
		isNew = isNew || holdsOwnership(object)
		isStale := len(earlier) > 0 && !jsontree.Equal(earlier[len(earlier)-1], e.Object)
		if isStale && !plan.IsUnedited(object, append(earlier, e.Object)...) {
			warnKept(notes, e)
		} else if isStale {
			if object, err = m.renew(ctx, e, object); err != nil {
				return err
			}
		}
		return m.giveUp(ctx, e, object)
	})
	return isNew, emitFault(err, e)
}

func (m *Emitter) put(ctx context.Context, e journal.Emitted, object *jsontree.Node) (*jsontree.Node, error) {
	return m.Client.Object(ctx, kube.Request{Method: http.MethodPut, Path: e.Path, Body: object.Bytes(), Manager: marks.EmitManager, Paced: true})
}

// renew writes the spec that the source gives now. The annotation lets a rollback tell
// the generation that this makes from an edit.
func (m *Emitter) renew(ctx context.Context, e journal.Emitted, object *jsontree.Node) (*jsontree.Node, error) {
	next := cr.WithSpec(object, e.Object).Clone()
	if generation := cr.Generation(object); generation > 0 {
		next.Get("metadata", "annotations").Set(marks.RenewedAnnotation, jsontree.NewString(strconv.FormatInt(generation+1, 10)))
	}
	return m.put(ctx, e, next)
}

func (m *Emitter) giveUp(ctx context.Context, e journal.Emitted, object *jsontree.Node) error {
	entries, err := managedfields.Of(object)
	if err != nil {
		return err
	}
	want := entries.Without(marks.EmitManager).WithAnnotation(marks.EmitManager, object.Get("apiVersion").Text(), marks.EmittedAnnotation)
	if entries.Equal(want) {
		return nil
	}
	body, err := withOwners(object, want)
	if err == nil {
		_, err = m.put(ctx, e, body)
	}
	return err
}

// DeleteEmitted deletes an object that a run has created, unless it has been edited since, and reports whether it did.
func DeleteEmitted(ctx context.Context, client *kube.Client, e journal.Emitted, notes *problem.List) (deleted bool, _ error) {
	err := kube.OnConflict(ctx, func() error {
		object, err := client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true})
		if err != nil || !isEmittedFrom(object, e) {
			return err
		}
		if !plan.IsUnedited(object, e.Object) {
			notes.Warn(problem.New(problem.EmitKept, "an emitted %s was edited since the run, and stays", e.Object.Get("kind").Text()), cr.Name(object))
			return nil
		}
		options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{
			UID: new(types.UID(object.Get("metadata", "uid").Text())), ResourceVersion: new(object.Get("metadata", "resourceVersion").Text()),
		}}
		err = client.Call(ctx, kube.Request{Method: http.MethodDelete, Path: e.Path, Paced: true}, options, nil)
		deleted = err == nil
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case kube.Refused(err):
		notes.Fail(problem.New(problem.WriteFailed, "an emitted object cannot be deleted: %v", err).WithCure("settle that and roll back again"), cr.Name(e.Object))
		return false, nil
	}
	return deleted, err
}

func isEmittedFrom(object *jsontree.Node, e journal.Emitted) bool {
	return jsontree.Equal(cr.Annotation(object, marks.EmittedAnnotation), cr.Annotation(e.Object, marks.EmittedAnnotation))
}

// holdsOwnership reports whether an emitted object's creator still owns more than its annotation.
func holdsOwnership(object *jsontree.Node) bool {
	for _, m := range object.Get("metadata", "managedFields").Members() {
		fields := m.Value.Get("fieldsV1")
		if m.Value.Get("manager").Text() == marks.EmitManager && (fields.Len() > 1 || fields.Get("f:metadata", "f:annotations", ".") != nil) {
			return true
		}
	}
	return false
}

func warnKept(notes *problem.List, e journal.Emitted) {
	notes.Warn(problem.New(problem.EmitKept, "an emitted %s exists already, and is kept as it is", e.Object.Get("kind").Text()), cr.Name(e.Object))
}

func emitFault(err error, e journal.Emitted) error {
	if !kube.Refused(err) || kube.IsNamespaceGone(err) {
		return Refusal(err, e.Object)
	}
	cause := err.Error()
	if e.Object.Get("kind").Text() == "Secret" {
		cause = string(apierrors.ReasonForError(err)) // the message may quote its data
	}
	return problem.New(problem.EmitFailed, "the emitted %s cannot be created: %s", engine.Describe(e.Object), cause).WithCure("settle that and run again")
}
