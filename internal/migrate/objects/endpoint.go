// Package objects reads and writes what a run changes besides CRDs: the objects of a
// kind, those that steps emit, and others' owner references to them.
package objects

import (
	"context"
	"net/http"
	"net/url"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Endpoint reads and writes the objects of a CRD at one version.
//
// Under a bridge that reveals it, an object that it returns or is given has the apiVersion
// of its shape, and not that of the Endpoint.
type Endpoint struct {
	// Storage is the version in which a write is stored.
	Storage string
	// StatusApart is true if the status is a subresource, and takes a write of its own.
	StatusApart bool

	client   *kube.Client
	resource schema.GroupVersionResource
	reveals  bool
	// manager is the field manager of its writes, if not the migrator.
	manager string
}

// NewEndpoint returns the one for a version.
func NewEndpoint(client *kube.Client, c *definition, version string) Endpoint {
	v := crd.Version(c, version)
	return Endpoint{
		Storage: crd.StorageVersion(c), StatusApart: v != nil && v.Subresources != nil && v.Subresources.Status != nil,
		client: client, reveals: bridge.Reveals(c), resource: schema.GroupVersionResource{Group: c.Spec.Group, Version: version, Resource: c.Spec.Names.Plural},
	}
}

// Path returns that of the list of all objects.
func (e Endpoint) Path() string { return kube.Path(e.resource, "", "") }

func (e Endpoint) pathOf(object *jsontree.Node) string {
	return kube.Path(e.resource, object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text())
}

func (e Endpoint) decode(object *jsontree.Node) *jsontree.Node {
	if !e.reveals || object == nil {
		return object
	}
	version := e.Storage
	if storedAs := object.Delete(bridge.StoredAsField); storedAs != nil {
		version = storedAs.Text()
	}
	cr.SetVersion(object, version)
	return object
}

// List calls visit for each page.
func (e Endpoint) List(ctx context.Context, visit func(kube.Page) error) error {
	return e.client.List(ctx, kube.Request{Path: e.Path(), Served: true}, func(page kube.Page) error {
		for _, object := range page.Items {
			e.decode(object)
		}
		return visit(page)
	})
}

// SamePage reads a page of another version's list again, at this one.
func (e Endpoint) SamePage(ctx context.Context, page kube.Page) (kube.Page, error) {
	return e.client.Page(ctx, kube.Request{Path: e.Path(), Query: page.Query})
}

// Now returns the present resourceVersion of the whole resource.
func (e Endpoint) Now(ctx context.Context) (string, error) {
	page, err := e.client.Page(ctx, kube.Request{Path: e.Path(), Query: url.Values{"limit": {"1"}}})
	return page.ResourceVersion, err
}

// Watch calls visit, from another goroutine, for each write after a resourceVersion.
func (e Endpoint) Watch(ctx context.Context, resourceVersion string, visit func(*jsontree.Node)) (*kube.Watch, error) {
	return e.client.Watch(ctx, e.Path(), resourceVersion, func(object *jsontree.Node) { visit(e.decode(object)) })
}

// Get reads an object anew. It returns nil if that has been deleted, or replaced by another.
func (e Endpoint) Get(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	fresh, err := e.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.pathOf(object), Paced: true, Served: true})
	if kube.Gone(err, object.Get("metadata", "name").Text()) || err == nil && !cr.SameUID(fresh, object) {
		return nil, nil
	}
	return e.decode(fresh), err
}

var strict = url.Values{"fieldValidation": {"Strict"}}

// put replaces an object, or with "/status" its status, on condition of the UID and
// the resourceVersion in it. Strict validation makes an error of any pruning.
func (e Endpoint) put(ctx context.Context, object *jsontree.Node, subresource string, dryRun bool) (*jsontree.Node, error) {
	body := cr.Without(object)
	if version := cr.Version(object); e.reveals && version != e.Storage {
		body.Set(bridge.StoredAsField, jsontree.NewString(version)) // its shape is not that of the storage version
	}
	cr.SetVersion(body, e.resource.Version)
	reply, err := e.client.Object(ctx, kube.Request{
		Method: http.MethodPut, Path: e.pathOf(object) + subresource, Query: strict, Body: body.Bytes(), Manager: e.manager, DryRun: dryRun, Paced: true, Served: true,
	})
	return e.decode(reply), err
}

// TryConversion returns the conversion webhook's failure on one object, at any served
// version. It asks for the object by name, because a list may be answered from a cache.
func TryConversion(ctx context.Context, client *kube.Client, c *definition, object *jsontree.Node) error {
	if !bridge.HasWebhook(c.Spec) || object == nil {
		return nil
	}
	for _, name := range crd.VersionNames(c) {
		if !bridge.Serves(c, name) {
			continue
		}
		if _, err := NewEndpoint(client, c, name).Get(ctx, object); kube.IsConversionFailure(err) {
			return err
		}
	}
	return nil
}
