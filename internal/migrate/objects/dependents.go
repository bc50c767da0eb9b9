package objects

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Dependents finds the objects that others own, and mends their owner references.
type Dependents struct {
	Client *kube.Client
	// Resources are where it looks. The default is everywhere.
	Resources []schema.GroupResource
	// Own holds the run's CRDs by name, as they stand; one that is not installed is nil.
	// Discovery lags behind them.
	Own map[string]*definition
}

// Dependent is an object, and its references to owners of one kind.
type Dependent struct {
	// Name is for people, as in "configmaps default/a".
	Name      string
	Namespace string
	journal.Owned
}

// Stale returns it with only the references that name a version which a CRD does not serve,
// and whether there are any.
func (d Dependent) Stale(c *definition) (Dependent, bool) {
	d.APIVersions = maps.Clone(d.APIVersions)
	maps.DeleteFunc(d.APIVersions, func(_, apiVersion string) bool { return bridge.Serves(c, cr.VersionIn(apiVersion)) })
	return d, len(d.APIVersions) > 0
}

// Found is the result of one search.
type Found struct {
	// ByOwner holds the dependents, sorted, by the kind of their owners.
	ByOwner map[schema.GroupKind][]Dependent
	// Unlisted holds the errors of the resources that could not be listed, and Silent the API
	// groups that did not answer. Unknown are those of Resources that the cluster does not have.
	Unlisted map[schema.GroupResource]error
	Silent   []schema.GroupVersion
	Unknown  []schema.GroupResource
}

// Unseen names the places in which dependents may have been missed, sorted.
func (f Found) Unseen() (places []string) {
	for _, r := range slices.AppendSeq(slices.Clone(f.Unknown), maps.Keys(f.Unlisted)) {
		places = append(places, r.String())
	}
	for _, gv := range f.Silent {
		places = append(places, gv.String())
	}
	slices.Sort(places)
	return places
}

// Forbidden names the resources that the user may not list, sorted.
func (f Found) Forbidden() (resources []string) {
	for resource, err := range f.Unlisted {
		if apierrors.IsForbidden(err) {
			resources = append(resources, resource.String())
		}
	}
	slices.Sort(resources)
	return resources
}

// Find reads the metadata of every object, and keeps those with an owner of one of some kinds.
func (d Dependents) Find(ctx context.Context, owners []schema.GroupKind) (Found, error) {
	found := Found{ByOwner: map[schema.GroupKind][]Dependent{}, Unlisted: map[schema.GroupResource]error{}}
	resources, err := d.resources(&found)
	if err != nil {
		return found, err
	}
	var mu sync.Mutex
	err = kube.Together(resources, func(resource schema.GroupVersionResource) error {
		err := d.Client.List(ctx, kube.Request{Path: kube.Path(resource, "", ""), Accept: kube.MetadataList}, func(page kube.Page) error {
			mu.Lock()
			defer mu.Unlock()
			for _, owner := range owners {
				found.ByOwner[owner] = append(found.ByOwner[owner], ownedIn(page, resource, owner)...)
			}
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			mu.Lock()
			defer mu.Unlock()
			found.Unlisted[resource.GroupResource()] = err
		}
		return context.Cause(ctx)
	})
	for _, all := range found.ByOwner {
		slices.SortFunc(all, func(a, b Dependent) int { return strings.Compare(a.Path, b.Path) })
	}
	return found, err
}

func ownedIn(page kube.Page, resource schema.GroupVersionResource, owner schema.GroupKind) (owned []Dependent) {
	for _, item := range page.Items {
		metadata, apiVersions := item.Get("metadata"), map[string]string{}
		for _, m := range metadata.Get("ownerReferences").Members() {
			if gvk := cr.Kind(m.Value); gvk.GroupKind() == owner {
				apiVersions[strings.Clone(m.Value.Get("uid").Text())] = gvk.GroupVersion().String()
			}
		}
		if len(apiVersions) > 0 {
			path := kube.Path(resource, metadata.Get("namespace").Text(), metadata.Get("name").Text())
			owned = append(owned, Dependent{
				Namespace: strings.Clone(metadata.Get("namespace").Text()),
				Name:      resource.GroupResource().String() + " " + cr.Name(item),
				Owned:     journal.Owned{Path: path, UID: strings.Clone(metadata.Get("uid").Text()), APIVersions: apiVersions},
			})
		}
	}
	return owned
}

// resources returns those to list, and notes in found what is missing from them.
func (d Dependents) resources(found *Found) (resources []schema.GroupVersionResource, _ error) {
	offered, silent, err := d.Client.Preferred()
	if err != nil {
		return nil, err
	}
	isWanted := func(r schema.GroupResource) bool { return slices.Contains(d.Resources, r) }
	if len(d.Resources) == 0 {
		found.Silent = silent
		isWanted = func(r schema.GroupResource) bool { return r.Resource != "events" } // they are many, and expire by themselves
	}
	known := map[schema.GroupResource]bool{rbac.NoDependents: true}
	for name, c := range d.Own {
		resource := schema.ParseGroupResource(name)
		known[resource] = true
		if c != nil && crd.ServedVersion(c) != "" && isWanted(resource) {
			resources = append(resources, d.endpoint(c).resource)
		}
	}
	for _, r := range offered {
		if !known[r.GroupResource()] && isWanted(r.GroupResource()) && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "patch") {
			known[r.GroupResource()] = true
			resources = append(resources, r.GroupVersionResource)
		}
	}
	found.Unknown = slices.DeleteFunc(slices.Clone(d.Resources), func(r schema.GroupResource) bool { return known[r] })
	return resources, nil
}

func (d Dependents) endpoint(c *definition) Endpoint {
	e := NewEndpoint(d.Client, c, crd.ServedVersion(c))
	e.manager = marks.OwnersManager
	return e
}
