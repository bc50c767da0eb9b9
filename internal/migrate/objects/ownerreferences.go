package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// metadataWriter reads one object, and replaces a field of its metadata on condition that
// it is still as it was read.
type metadataWriter struct {
	get func() (*jsontree.Node, error)
	set func(object *jsontree.Node, field string, value *jsontree.Node) (*jsontree.Node, error)
}

// Resource returns the resource in a dependent's path, as a CRD's name has it.
func Resource(o journal.Owned) string {
	parts := strings.Split(o.Path, "/") // "", "apis", group, version, ..., plural, name
	if parts[1] == "api" {
		return parts[len(parts)-2]
	}
	return parts[len(parts)-2] + "." + parts[2]
}

func (d Dependents) writer(ctx context.Context, o journal.Owned, dryRun bool) metadataWriter {
	if c := d.Own[Resource(o)]; c != nil {
		return d.endpoint(c).metadataWriter(ctx, o, dryRun)
	}
	request := kube.Request{Method: http.MethodGet, Path: o.Path, Accept: kube.MetadataOnly, Paced: true}
	return metadataWriter{
		get: func() (*jsontree.Node, error) { return d.Client.Object(ctx, request) },
		set: func(object *jsontree.Node, field string, value *jsontree.Node) (*jsontree.Node, error) {
			metadata := jsontree.NewObject(jsontree.Member{Key: field, Value: value})
			metadata.Set("resourceVersion", object.Get("metadata", "resourceVersion"))
			patch := request
			patch.Method, patch.ContentType, patch.Manager, patch.DryRun = http.MethodPatch, kube.MergePatch, marks.OwnersManager, dryRun
			patch.Body = jsontree.NewObject(jsontree.Member{Key: "metadata", Value: metadata}).Bytes()
			return d.Client.Object(ctx, patch)
		},
	}
}

// metadataWriter takes no permission and no version that the rewrite does not.
func (e Endpoint) metadataWriter(ctx context.Context, o journal.Owned, dryRun bool) metadataWriter {
	_, belowVersion, _ := strings.Cut(strings.TrimPrefix(o.Path, "/apis/"+e.resource.Group+"/"), "/")
	path := kube.Path(e.resource.GroupVersion().WithResource(belowVersion), "", "")
	return metadataWriter{
		get: func() (*jsontree.Node, error) {
			object, err := e.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: path, Paced: true})
			return e.decode(object), err
		},
		set: func(object *jsontree.Node, field string, value *jsontree.Node) (*jsontree.Node, error) {
			body := object.Clone()
			body.Get("metadata").Set(field, value)
			return e.put(ctx, body, "", dryRun)
		},
	}
}

// Repoint gives each owner reference in o the apiVersion that o has for it, and leaves it to
// whoever managed it. An object that is gone is no failure.
func (d Dependents) Repoint(ctx context.Context, o journal.Owned) error {
	return d.change(ctx, o, withVersions(o))
}

// edit returns a copy of an object with other owner references.
type edit func(*jsontree.Node) *jsontree.Node

func withVersions(o journal.Owned) edit {
	return func(object *jsontree.Node) *jsontree.Node {
		object = object.Clone()
		for _, m := range object.Get("metadata", "ownerReferences").Members() {
			if apiVersion, listed := o.APIVersions[m.Value.Get("uid").Text()]; listed {
				m.Value.Set("apiVersion", jsontree.NewString(apiVersion))
			}
		}
		return object
	}
}

func (d Dependents) change(ctx context.Context, o journal.Owned, change edit) error {
	w := d.writer(ctx, o, false)
	var earlier []metav1.ManagedFieldsEntry
	return unlessGone(kube.OnConflict(ctx, func() error {
		meant, after, err := w.repoint(o, change)
		if earlier == nil {
			earlier = managedFieldsOf(meant)
		}
		if err != nil || len(earlier) == 0 {
			return err
		}
		entries, err := managedfields.HandBackReferences(earlier, managedFieldsOf(after))
		if err != nil {
			return err
		}
		encoded, err := entries.Encode()
		if err == nil {
			_, err = w.set(after, "managedFields", encoded)
		}
		return err
	}))
}

// TryRepoint makes the first write of Repoint as a dry run.
func (d Dependents) TryRepoint(ctx context.Context, o journal.Owned) error {
	return d.try(ctx, o, withVersions(o))
}

func (d Dependents) try(ctx context.Context, o journal.Owned, change edit) error {
	return unlessGone(kube.OnConflict(ctx, func() error {
		_, _, err := d.writer(ctx, o, true).repoint(o, change)
		return err
	}))
}

// errReplaced says that another object has taken a dependent's name.
var errReplaced = errors.New("the object has been replaced")

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) && !kube.IsNamespaceGone(err) || errors.Is(err, errReplaced) {
		return nil
	}
	return err
}

func (w metadataWriter) repoint(o journal.Owned, change edit) (meant, after *jsontree.Node, _ error) {
	before, err := w.get()
	if err != nil {
		return nil, nil, err
	}
	if before.Get("metadata", "uid").Text() != o.UID {
		return nil, nil, errReplaced
	}
	meant = change(before)
	references := meant.Get("metadata", "ownerReferences")
	if jsontree.Equal(references, before.Get("metadata", "ownerReferences")) {
		return before, before, nil
	}
	after, err = w.set(before, "ownerReferences", cmp.Or(references, jsontree.NewArray()))
	return meant, after, err
}

func managedFieldsOf(object *jsontree.Node) (entries []metav1.ManagedFieldsEntry) {
	if list := object.Get("metadata", "managedFields"); list != nil {
		_ = json.Unmarshal(list.Bytes(), &entries) // the API server has written them
	}
	return entries
}
