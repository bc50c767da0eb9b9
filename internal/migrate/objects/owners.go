package objects

import (
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Owners holds, by the UID of an owner that goes, the one that takes its place. With nil, none does.
type Owners map[string]*metav1.OwnerReference

// Apply returns a copy of an object with these owners, also in its managedFields.
func (owners Owners) Apply(object *jsontree.Node) *jsontree.Node {
	object = object.Clone()
	metadata := object.Get("metadata")
	var references []*jsontree.Node
	var replacements []string
	has := func(uid string) bool {
		return slices.ContainsFunc(metadata.Get("ownerReferences").Members(), func(m jsontree.Member) bool { return m.Value.Get("uid").Text() == uid })
	}
	for _, m := range metadata.Get("ownerReferences").Members() {
		uid := m.Value.Get("uid").Text()
		owner, goes := owners[uid]
		switch {
		case !goes:
			references = append(references, m.Value)
		case owner != nil && !has(string(owner.UID)):
			reference := m.Value.Clone()
			for key, text := range map[string]string{"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": string(owner.UID)} {
				reference.Set(key, jsontree.NewString(text))
			}
			references, replacements = append(references, reference), append(replacements, uid, string(owner.UID))
		}
	}
	if metadata.Delete("ownerReferences"); len(references) > 0 {
		metadata.Set("ownerReferences", jsontree.NewArray(references...))
	}
	if entries := metadata.Get("managedFields"); entries != nil && len(replacements) > 0 {
		entries, _ = jsontree.Parse([]byte(strings.NewReplacer(replacements...).Replace(string(entries.Bytes())))) // a UID needs no escapes
		metadata.Set("managedFields", entries)
	}
	return object
}

// Adopt gives a dependent other owners, and leaves each reference to whoever managed it.
func (d Dependents) Adopt(ctx context.Context, o journal.Owned, owners Owners) error {
	// The admission plugin that checks owner references learns of a new kind only every 30 s.
	deadline := time.Now().Add(45 * time.Second)
	for {
		err := d.change(ctx, o, owners.Apply)
		isKindUnknown := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot find RESTMapping")
		if !isKindUnknown || time.Now().After(deadline) || kube.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

// TryAdopt makes the first write of Adopt as a dry run.
func (d Dependents) TryAdopt(ctx context.Context, o journal.Owned, owners Owners) error {
	return d.try(ctx, o, owners.Apply)
}
