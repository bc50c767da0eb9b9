package migrations

import (
	"context"
	"fmt"
	"net/http"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// planEmits returns the objects of a change that are still to be created.
func (j *job) planEmits(ctx context.Context, c *change) (emits []backup.Emitted, err error) {
	source := c.before.Get("kind").Text() + "/" + c.before.Get("metadata", "name").Text()
	for _, data := range c.emitted() {
		e, err := j.m.locate(ctx, data, source)
		if err != nil {
			return nil, err
		}
		found, err := j.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true})
		switch {
		case apierrors.IsNotFound(err):
			emits = append(emits, e)
		case err != nil:
			return nil, emitFault(err, e)
		case isEmittedFrom(found, e) && holdsOwnership(found): // a killed run created it
			emits = append(emits, e)
		case !isEmittedFrom(found, e):
			j.warnEmitKept(e)
		}
	}
	return emits, nil
}

func (j *job) warnEmitKept(e backup.Emitted) {
	j.tally.warn(&fault{code: "EmitKept", cause: "an emitted " + e.Object.Get("kind").Text() + " exists already, and is kept as it is"}, nameOf(e.Object))
}

// locate finds where an emitted object goes, and checks it if its CRD is part of the run.
func (m *migration) locate(ctx context.Context, data []byte, source string) (e backup.Emitted, err error) {
	if e.Object, err = jsontree.Parse(data); err != nil {
		return e, err
	}
	metadata := e.Object.Get("metadata")
	if !metadata.Get("annotations").Is(jsontree.Object) {
		metadata.Set("annotations", jsontree.NewObject())
	}
	metadata.Get("annotations").Set(marks.EmittedAnnotation, jsontree.NewString(source))
	gvk := kindOf(e.Object)
	resource, err := m.resourceFor(ctx, gvk)
	if err != nil {
		return e, err
	}
	if !resource.Namespaced {
		metadata.Delete("namespace")
	} else if metadata.Get("namespace") == nil {
		return e, &fault{code: "EmitFailed", cause: "the emitted " + gvk.Kind + " needs a namespace, and its source has none", cure: "give it metadata.namespace"}
	}
	e.Path = kube.Path(resource.GroupVersionResource, metadata.Get("namespace").Text(), metadata.Get("name").Text())
	target := m.schemas.Get(gvk)
	if target == nil {
		return e, nil
	}
	var found faults
	content := e.Object.Map()
	for _, field := range target.Prune(content) {
		found = append(found, &fault{cause: listIndex.ReplaceAllString(field, "[*]") + ": its schema has no such field"})
	}
	target.Default(content)
	for _, err := range target.Validate(content) {
		found = append(found, invalidFault(err))
	}
	if len(found) == 0 {
		return e, nil
	}
	for _, f := range found {
		*f = fault{code: "EmitFailed", cause: "the emitted " + gvk.Kind + " is invalid: " + f.cause, cure: "mend the emit step"}
	}
	return e, found
}

func (m *migration) resourceFor(ctx context.Context, gvk schema.GroupVersionKind) (kube.Resource, error) {
	if target := m.schemas.Get(gvk); target != nil {
		plural := m.jobFor(gvk.GroupKind()).target.Spec.Names.Plural
		return kube.Resource{GroupVersionResource: gvk.GroupVersion().WithResource(plural), Namespaced: target.Namespaced()}, nil
	}
	if known, ok := m.resources.Load(gvk); ok {
		return known.(kube.Resource), nil
	}
	resource, err := m.client.ResourceFor(ctx, gvk)
	if err != nil {
		return resource, fmt.Errorf("an emit step makes a %s: %w; if it has a CRD, pass that with --crd", gvk.Kind, err)
	}
	m.resources.Store(gvk, resource)
	return resource, nil
}

// emit creates an object, and gives up its fields, so that whoever applies it later meets no conflict.
func (j *job) emit(ctx context.Context, e backup.Emitted, dryRun bool) error {
	object, err := j.client.Object(ctx, kube.Request{
		Method: http.MethodPost, Path: path.Dir(e.Path), Query: strict, Body: e.Object.Bytes(), Manager: marks.EmitManager, DryRun: dryRun, Paced: true,
	})
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		j.tally.warn(&fault{code: "EmitSkipped", cause: "an emitted " + e.Object.Get("kind").Text() + " is not created, since its namespace is being deleted"}, nameOf(e.Object))
		return nil
	case err != nil && !apierrors.IsAlreadyExists(err):
		return emitFault(err, e)
	case dryRun:
		j.tally.emitted(1)
		return nil
	}
	return emitFault(kube.OnConflict(ctx, func() (err error) {
		if object == nil {
			if object, err = j.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true}); err != nil {
				return err
			}
		}
		body := object
		if object = nil; !isEmittedFrom(body, e) {
			j.warnEmitKept(e)
			return nil
		}
		entries, err := ownership.Of(body)
		if err != nil {
			return err
		}
		encoded, err := entries.Without(marks.EmitManager).WithAnnotation(marks.EmitManager, body.Get("apiVersion").Text(), marks.EmittedAnnotation).Encode()
		if err != nil {
			return err
		}
		body.Get("metadata").Set("managedFields", encoded)
		if _, err = j.client.Do(ctx, kube.Request{Method: http.MethodPut, Path: e.Path, Body: body.Bytes(), Manager: marks.EmitManager, Paced: true}); err == nil {
			j.tally.emitted(1)
		}
		return err
	}), e)
}

func isEmittedFrom(object *jsontree.Node, e backup.Emitted) bool {
	return jsontree.Equal(object.Get("metadata", "annotations", marks.EmittedAnnotation), e.Object.Get("metadata", "annotations", marks.EmittedAnnotation))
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

func emitFault(err error, e backup.Emitted) error {
	if !kube.Refused(err) || isNamespaceGone(err) {
		return writeFault(err, e.Object)
	}
	cause := err.Error()
	if e.Object.Get("kind").Text() == "Secret" {
		cause = string(apierrors.ReasonForError(err)) // the message may quote its data
	}
	return &fault{code: "EmitFailed", cause: "the emitted " + engine.Describe(e.Object) + " cannot be created: " + cause, cure: "settle that and run again"}
}
