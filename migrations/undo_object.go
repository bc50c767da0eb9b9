package migrations

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

var (
	faultCreated = &fault{
		code: "CreatedSince", cause: "it was created since the run began, and the old CRD may have no place for it",
		cure: "save it, delete it, roll back, and create it again in the old shape",
	}
	faultEdited = &fault{
		code: "EditedSince", cause: "its spec was edited since the run, and a rollback would lose that",
		cure: "undo the edit, or save it and delete the object, and roll back again",
	}
)

// plan returns the write that takes an object back to its entry, nil if it needs
// none, or a fault if that would lose something.
func (u *undo) plan(ctx context.Context, current *jsontree.Node, entry *backup.Entry, e endpoint) (*write, error) {
	leave := &write{current: current, want: current, touch: true}
	if !e.private() {
		leave = nil
	}
	if entry == nil {
		if u.record.Old == nil || u.r.finished || !u.fitsOld(current, e) {
			return nil, faultCreated
		}
		return leave, nil
	}
	original := entry.Before
	if entry.Stored != nil {
		original = entry.Stored
	}
	if !untouchedSince(original, u.record.Since) && u.hasNewData(original) {
		return nil, faultCreated
	}
	asBefore := u.sameSpec(current, original, u.oldSchema(original)) || u.sameSpec(current, entry.Before, u.oldSchema(entry.Before))
	begun, _ := progress(specOf(entry.Before), specOf(entry.Meant()), specOf(current))
	// One generation on, the spec is what the run wrote, with whatever admission made of it.
	asMeant := u.sameSpec(current, entry.Meant(), u.target) || begun && nextGeneration(entry.Before, current)
	switch statusBegun, _ := progress(statusOf(entry.Before), statusOf(entry.Meant()), statusOf(current)); {
	case u.r.finished || u.r.resumed && asBefore:
	case u.private && e.private() && versionOf(current) == u.storedAs(entry) && versionOf(current) != crd.StorageVersion(u.record.Target) && !asBefore:
		return leave, nil // the run did not reach it, and its owner has written it since
	case !u.private && !begun && !statusBegun && jsontree.Equal(mainOf(current).Get("metadata"), mainOf(entry.Before).Get("metadata")) && u.fitsOld(current, e):
		return leave, nil // the same, where a write could have been ours
	}
	if !asBefore && !asMeant {
		// The run may have changed it a second time, as after a Migration was mended.
		latest, err := u.index.Latest(ctx, current)
		if err != nil {
			return nil, err
		}
		if !u.sameSpec(latest.Before, entry.Meant(), u.target) || !u.sameSpec(current, latest.Meant(), u.target) {
			return nil, faultEdited
		}
	}
	want := assemble(current, original.Clone(), original)
	setVersion(want, u.storedAs(entry))
	for _, key := range []string{"labels", "annotations"} {
		want.Get("metadata").Set(key, restoreMap(current.Get("metadata", key), original.Get("metadata", key), entry.Meant().Get("metadata", key)))
	}
	owners := func(*jsontree.Node) (ownership.Entries, error) { return ownership.Of(original) }
	return &write{current: current, want: want, owners: owners, touch: e.private()}, nil
}

func (u *undo) oldSchema(object *jsontree.Node) *crd.Schema {
	return u.old.Get(crd.GroupKind(u.record.Old).WithVersion(versionOf(object)))
}

// sameSpec compares two specs as they would read under a schema, which may be nil.
func (u *undo) sameSpec(a, b *jsontree.Node, schema *crd.Schema) bool {
	if jsontree.Equal(specOf(a), specOf(b)) || schema == nil {
		return jsontree.Equal(specOf(a), specOf(b))
	}
	var read [2]*jsontree.Node
	var pruned [2]int
	for i, object := range []*jsontree.Node{a, b} {
		content := specOf(object).Map()
		pruned[i] = len(schema.Prune(content))
		schema.Default(content)
		read[i], _ = jsontree.FromAny(content) // it was JSON before
	}
	return pruned[0] <= pruned[1] && jsontree.Equal(specOf(read[0]), specOf(read[1]))
}

// fitsOld reports whether an object that the run did not write can stay as it is.
func (u *undo) fitsOld(object *jsontree.Node, e endpoint) bool {
	if e.private() && !slices.Contains(u.record.Old.Status.StoredVersions, versionOf(object)) && hasConversion(u.record) {
		return untouchedSince(object, u.record.Since) // it is in a version that the CRD had lost
	}
	return untouchedSince(object, u.record.Since) || !u.hasNewData(object)
}

// hasConversion reports whether the versions of a run differ in more than their names.
func hasConversion(record *backup.Record) bool {
	return record.Private || hasWebhook(record.Old.Spec) || hasWebhook(record.Target.Spec)
}

// hasNewData reports whether a spec holds something that the target has a place for
// and the old CRD does not.
func (u *undo) hasNewData(object *jsontree.Node) (found bool) {
	old := u.oldSchema(object)
	if old == nil && hasConversion(u.record) {
		return !slices.Contains(u.record.Versions, versionOf(object))
	}
	if old == nil {
		old = u.old.Get(crd.GroupKind(u.record.Old).WithVersion(crd.StorageVersion(u.record.Old)))
	}
	content := specOf(object).Map()
	if len(old.Prune(content)) == 0 {
		return false
	}
	pruned, _ := jsontree.FromAny(content) // it was JSON before
	return slices.ContainsFunc(jsontree.Diff(specOf(object), pruned), func(d jsontree.Change) bool {
		return d.New == nil && hasData(d.Old) && keeps(u.target, d.Path)
	})
}

// restoreMap undoes what the run did to labels or annotations, and keeps what others did since.
func restoreMap(current, original, meant *jsontree.Node) *jsontree.Node {
	out := jsontree.NewObject(slices.Clone(current.Members())...)
	for _, m := range slices.Concat(original.Members(), meant.Members()) {
		if jsontree.Equal(current.Get(m.Key), meant.Get(m.Key)) {
			out.Set(m.Key, original.Get(m.Key))
		}
	}
	if out.Len() == 0 {
		return nil
	}
	return out
}

// unedited reports whether an emitted object is as the run created it. Kinds with no
// generation need meant, which may otherwise be nil.
func unedited(object, meant *jsontree.Node) bool {
	if object.Get("metadata", "annotations", marks.EmittedAnnotation) == nil {
		return false
	}
	if generation, counted := object.Get("metadata", "generation").Int(); counted {
		return generation == 1 || isLeavingEmitted(object)
	}
	if meant == nil {
		return false
	}
	spec := specOf(meant).Clone()
	if text := spec.Delete("stringData"); text != nil { // a Secret stores that as data
		if spec.Get("data") == nil {
			spec.Set("data", jsontree.NewObject())
		}
		for _, m := range text.Members() {
			spec.Get("data").Set(m.Key, jsontree.NewString(base64.StdEncoding.EncodeToString([]byte(m.Value.Text()))))
		}
	}
	return firstLost(spec, specOf(object)) == nil && spec.Get("data").Len() == object.Get("data").Len()
}

func isLeavingEmitted(object *jsontree.Node) bool {
	return object.Get("metadata", "annotations", marks.EmittedAnnotation) != nil && object.Get("metadata", "deletionTimestamp") != nil
}

func (u *undo) deleteEmitted(ctx context.Context, part *backup.Part) error {
	var all []backup.Emitted
	for _, entry := range part.Objects {
		all = append(all, entry.Emits...)
	}
	return together(all, func(e backup.Emitted) error {
		err := kube.OnConflict(ctx, func() error {
			object, err := u.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true})
			if err != nil || !isEmittedFrom(object, e) {
				return err
			}
			if !unedited(object, e.Object) {
				u.tally.warn(&fault{code: "EmitKept", cause: "an emitted " + e.Object.Get("kind").Text() + " was edited since the run, and stays"}, nameOf(object))
				return nil
			}
			options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{
				UID: new(types.UID(object.Get("metadata", "uid").Text())), ResourceVersion: new(object.Get("metadata", "resourceVersion").Text()),
			}}
			if err = u.client.Call(ctx, kube.Request{Method: http.MethodDelete, Path: e.Path, Paced: true}, options, nil); err == nil {
				u.tally.emitted(1)
			}
			return err
		})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if kube.Refused(err) {
			u.tally.fail(&fault{code: "WriteFailed", cause: "an emitted object cannot be deleted: " + err.Error(), cure: "settle that and roll back again"}, nameOf(e.Object))
			return nil
		}
		return err
	})
}
