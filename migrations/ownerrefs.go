package migrations

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// checkOwnerReferences counts the references to mend, or says that there may be some.
func (m *migration) checkOwnerReferences(ctx context.Context) error {
	if m.FixOwnerReferences {
		return m.eachOwned(ctx, func(j *job, owned []backup.Owned) error {
			j.staleOwners, j.active = j.staleOwners+len(owned), true
			return nil
		})
	}
	for _, j := range m.active() {
		if j.old == nil || j.expected == 0 {
			continue
		}
		for _, name := range crd.VersionNames(j.old) {
			if serves(j.old, name) && !serves(j.target, name) {
				j.tally.warn(&fault{
					code: "StaleVersion", cause: "the garbage collector cannot follow owner references that name " + name + " once that is not served",
					cure: "if these objects own others, pass --fix-owner-references",
				})
			}
		}
	}
	return nil
}

func (m *migration) fixOwnerReferences(ctx context.Context) error {
	if !m.FixOwnerReferences {
		return nil
	}
	return m.eachOwned(ctx, func(j *job, owned []backup.Owned) error {
		if _, err := m.backup.Add(ctx, backup.Part{Kind: backup.KindOwned, CRD: j.name, Owned: owned}); err != nil {
			return err
		}
		j.altered.Store(true)
		apiVersion := j.target.Spec.Group + "/" + readableVersion(j.target)
		return together(owned, func(o backup.Owned) error {
			return m.repoint(ctx, o, j.tally, func(string) string { return apiVersion })
		})
	})
}

// eachOwned calls visit, page by page, with the objects that name an owner by a
// version that its target CRD does not serve.
func (m *migration) eachOwned(ctx context.Context, visit func(*job, []backup.Owned) error) error {
	resources, err := m.ownedResources()
	if err != nil {
		return err
	}
	for _, resource := range resources {
		err := m.client.List(ctx, kube.Request{Path: kube.Path(resource, "", ""), Accept: kube.MetadataList}, func(page kube.Page) error {
			for _, j := range m.jobs {
				var owned []backup.Owned
				for _, item := range page.Items {
					metadata, stale := item.Get("metadata"), map[string]string{}
					for _, m := range metadata.Get("ownerReferences").Members() {
						owner := kindOf(m.Value)
						if owner.GroupKind() == crd.GroupKind(j.target) && !serves(j.target, owner.Version) {
							stale[m.Value.Get("uid").Text()] = owner.GroupVersion().String()
						}
					}
					if len(stale) > 0 {
						path := kube.Path(resource, metadata.Get("namespace").Text(), metadata.Get("name").Text())
						owned = append(owned, backup.Owned{Path: path, UID: metadata.Get("uid").Text(), APIVersions: stale})
					}
				}
				if len(owned) > 0 {
					if err := visit(j, owned); err != nil {
						return err
					}
				}
			}
			return nil
		})
		ours := slices.ContainsFunc(m.active(), func(j *job) bool { return j.name == resource.GroupResource().String() })
		switch {
		case err == nil || apierrors.IsNotFound(err) || ours && m.backup == nil: // the run may be what makes it readable
		case kube.Refused(err):
			m.tally.fail(&fault{
				code: "OwnersUnchecked", cause: fmt.Sprintf("listing %s for --fix-owner-references: %v", resource.GroupResource(), err),
				cure: "name the resources to look at with --owned-resource",
			})
		default:
			return err
		}
	}
	return nil
}

func (m *migration) ownedResources() (found []schema.GroupVersionResource, err error) {
	resources, silent, err := m.client.Preferred()
	if err != nil {
		return nil, err
	}
	for _, gv := range silent {
		if len(m.OwnedResources) == 0 {
			m.tally.warn(&fault{code: "Unchecked", cause: "owner references are not looked for in " + gv.String() + ", which does not answer"})
		}
	}
	seen := map[schema.GroupResource]bool{}
	for _, r := range resources {
		wanted := len(m.OwnedResources) == 0 || slices.Contains(m.OwnedResources, r.GroupResource())
		if wanted && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "patch") {
			seen[r.GroupResource()], found = true, append(found, r.GroupVersionResource)
		}
	}
	for _, r := range m.OwnedResources {
		if !seen[r] && !slices.ContainsFunc(m.jobs, func(j *job) bool { return j.name == r.String() }) {
			m.tally.fail(&fault{code: "OwnersUnchecked", cause: "the cluster has no resource " + r.String(), cure: "give --owned-resource a plural and a group, as in statefulsets.apps"})
		}
	}
	return found, nil
}

// repoint gives the references that o lists another apiVersion, by the owner's UID,
// and leaves them to whoever managed them.
func (s *session) repoint(ctx context.Context, o backup.Owned, t *tally, apiVersion func(owner string) string) error {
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
			return s.client.Call(ctx, request, nil, &object)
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
	if apierrors.IsNotFound(err) {
		return nil
	}
	if kube.Refused(err) {
		t.fail(&fault{code: "WriteFailed", cause: "an owner reference cannot be changed: " + err.Error(), cure: "settle that and run again"}, o.Path)
		return nil
	}
	return err
}
