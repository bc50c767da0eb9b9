package objects

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
	"github.com/crdshift/crdshift/migrations/internal/cr"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
	"github.com/crdshift/crdshift/migrations/internal/problem"
)

// Dependents finds the objects that name an owner by a version which its target does not serve.
type Dependents struct {
	Client  *kube.Client
	Targets []*definition
	// Resources are where it looks. The default is everywhere.
	Resources []schema.GroupResource
	// Unreadable names the CRDs whose objects need not be readable yet.
	Unreadable []string
}

// Each calls visit, page by page, with the name of the owners' CRD.
func (d Dependents) Each(ctx context.Context, notes *problem.List, visit func(crd string, owned []backup.Owned) error) error {
	resources, err := d.resources(notes)
	if err != nil {
		return err
	}
	for _, resource := range resources {
		err := d.Client.List(ctx, kube.Request{Path: kube.Path(resource, "", ""), Accept: kube.MetadataList}, func(page kube.Page) error {
			for _, target := range d.Targets {
				if owned := staleIn(page, resource, target); len(owned) > 0 {
					if err := visit(target.Name, owned); err != nil {
						return err
					}
				}
			}
			return nil
		})
		switch {
		case err == nil, apierrors.IsNotFound(err), slices.Contains(d.Unreadable, resource.GroupResource().String()):
		case kube.Refused(err):
			notes.Fail(problem.New(problem.OwnersUnchecked, "listing %s for --fix-owner-references: %v", resource.GroupResource(), err).
				WithCure("name the resources to look at with --owned-resource"))
		default:
			return err
		}
	}
	return nil
}

func staleIn(page kube.Page, resource schema.GroupVersionResource, target *definition) (owned []backup.Owned) {
	for _, item := range page.Items {
		metadata, stale := item.Get("metadata"), map[string]string{}
		for _, m := range metadata.Get("ownerReferences").Members() {
			owner := cr.Kind(m.Value)
			if owner.GroupKind() == crd.GroupKind(target) && !bridge.Serves(target, owner.Version) {
				stale[m.Value.Get("uid").Text()] = owner.GroupVersion().String()
			}
		}
		if len(stale) > 0 {
			path := kube.Path(resource, metadata.Get("namespace").Text(), metadata.Get("name").Text())
			owned = append(owned, backup.Owned{Path: path, UID: metadata.Get("uid").Text(), APIVersions: stale})
		}
	}
	return owned
}

func (d Dependents) resources(notes *problem.List) (found []schema.GroupVersionResource, _ error) {
	resources, silent, err := d.Client.Preferred()
	if err != nil {
		return nil, err
	}
	everywhere := len(d.Resources) == 0
	for _, gv := range silent {
		if everywhere {
			notes.Warn(problem.New(problem.Unchecked, "owner references are not looked for in %s, which does not answer", gv))
		}
	}
	seen := map[schema.GroupResource]bool{}
	for _, r := range resources {
		wanted := everywhere || slices.Contains(d.Resources, r.GroupResource())
		if wanted && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "patch") {
			seen[r.GroupResource()] = true
			found = append(found, r.GroupVersionResource)
		}
	}
	for _, r := range d.Resources {
		isTarget := slices.ContainsFunc(d.Targets, func(c *definition) bool { return c.Name == r.String() })
		if !seen[r] && !isTarget {
			notes.Fail(problem.New(problem.OwnersUnchecked, "the cluster has no resource %s", r).
				WithCure("give --owned-resource a plural and a group, as in statefulsets.apps"))
		}
	}
	return found, nil
}

// Repoint gives the references that o lists another apiVersion, by the owner's UID,
// and leaves them to whoever managed them.
func Repoint(ctx context.Context, client *kube.Client, o backup.Owned, notes *problem.List, apiVersion func(owner string) string) error {
	var earlier []metav1.ManagedFieldsEntry
	err := kube.OnConflict(ctx, func() error {
		var object metav1.PartialObjectMetadata
		call := func(method string, metadata map[string]any) error {
			request := kube.Request{Method: method, Path: o.Path, Accept: kube.MetadataOnly, ContentType: kube.MergePatch, Paced: true}
			if metadata != nil {
				metadata["resourceVersion"] = object.ResourceVersion
				request.Body, _ = json.Marshal(map[string]any{"metadata": metadata}) // it was JSON before
			}
			object = metav1.PartialObjectMetadata{}
			return client.Call(ctx, request, nil, &object)
		}
		if err := call(http.MethodGet, nil); err != nil || string(object.UID) != o.UID {
			return err
		}
		if earlier == nil {
			earlier = object.ManagedFields
		}
		for i, reference := range object.OwnerReferences {
			if _, listed := o.APIVersions[string(reference.UID)]; listed {
				object.OwnerReferences[i].APIVersion = apiVersion(string(reference.UID))
			}
		}
		if err := call(http.MethodPatch, map[string]any{"ownerReferences": object.OwnerReferences}); err != nil || len(earlier) == 0 {
			return err
		}
		entries, err := ownership.HandBack(earlier, object.ManagedFields)
		if err != nil {
			return err
		}
		encoded, err := entries.Encode()
		if err != nil {
			return err
		}
		return call(http.MethodPatch, map[string]any{"managedFields": encoded})
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case kube.Refused(err):
		notes.Fail(problem.New(problem.WriteFailed, "an owner reference cannot be changed: %v", err).WithCure("settle that and run again"), o.Path)
		return nil
	}
	return err
}
