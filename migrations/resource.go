package migrations

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

type definition = apiextensionsv1.CustomResourceDefinition

// endpoint reads and writes the objects of a CRD at one version.
//
// At the private version, an object that it returns has the apiVersion in which
// etcd holds it. So everywhere else, an object's apiVersion is that of its shape.
type endpoint struct {
	client   *kube.Client
	resource schema.GroupVersionResource
	// storage is the version in which a write is stored.
	storage   string
	hasStatus bool
}

func newEndpoint(client *kube.Client, c *definition, version string) endpoint {
	if isPrivate(c) {
		version = marks.PrivateVersion
	}
	v := crd.Version(c, version)
	return endpoint{
		client: client, storage: crd.StorageVersion(c),
		resource:  schema.GroupVersionResource{Group: c.Spec.Group, Version: version, Resource: c.Spec.Names.Plural},
		hasStatus: v != nil && v.Subresources != nil && v.Subresources.Status != nil,
	}
}

func isPrivate(c *definition) bool { return crd.Version(c, marks.PrivateVersion) != nil }

func serves(c *definition, version string) bool {
	v := crd.Version(c, version)
	return v != nil && v.Served
}

// readableVersion returns the storage version if it is served, else any served one, or "".
func readableVersion(c *definition) string {
	names := append([]string{crd.StorageVersion(c)}, crd.VersionNames(c)...)
	if i := slices.IndexFunc(names, func(name string) bool { return serves(c, name) }); i >= 0 {
		return names[i]
	}
	return ""
}

func (e endpoint) private() bool { return e.resource.Version == marks.PrivateVersion }

func (e endpoint) path() string { return kube.Path(e.resource, "", "") }

func (e endpoint) pathOf(object *jsontree.Node) string {
	return kube.Path(e.resource, object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text())
}

func (e endpoint) decode(object *jsontree.Node) *jsontree.Node {
	if e.private() && object != nil {
		setVersion(object, object.Delete(bridge.StoredAsField).Text())
	}
	return object
}

func (e endpoint) list(ctx context.Context, visit func(kube.Page) error) error {
	return e.client.List(ctx, kube.Request{Path: e.path(), Served: true}, func(page kube.Page) error {
		for _, object := range page.Items {
			e.decode(object)
		}
		return visit(page)
	})
}

// now returns the present resourceVersion of the whole resource.
func (e endpoint) now(ctx context.Context) (string, error) {
	page, err := e.client.Page(ctx, kube.Request{Path: e.path(), Query: url.Values{"limit": {"1"}}})
	return page.ResourceVersion, err
}

// get reads an object anew. It returns nil if that has been deleted, or replaced by another.
func (e endpoint) get(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	fresh, err := e.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.pathOf(object), Paced: true, Served: true})
	if kube.Gone(err, object.Get("metadata", "name").Text()) || err == nil && !sameMetadata(fresh, object, "uid") {
		return nil, nil
	}
	return e.decode(fresh), err
}

var strict = url.Values{"fieldValidation": {"Strict"}}

// put replaces an object, or with "/status" its status, on condition of the UID and
// the resourceVersion in it. Strict validation makes an error of any pruning.
func (e endpoint) put(ctx context.Context, object *jsontree.Node, subresource string, dryRun bool) (*jsontree.Node, error) {
	body := without(object)
	if version := versionOf(object); e.private() && version != e.storage {
		body.Set(bridge.StoredAsField, jsontree.NewString(version)) // its shape is not that of the storage version
	}
	setVersion(body, e.resource.Version)
	reply, err := e.client.Object(ctx, kube.Request{
		Method: http.MethodPut, Path: e.pathOf(object) + subresource, Query: strict, Body: body.Bytes(), DryRun: dryRun, Paced: true, Served: true,
	})
	if err == nil && e.private() && reply.Get(bridge.StoredAsField) == nil {
		reply.Set(bridge.StoredAsField, jsontree.NewString(e.storage))
	}
	return e.decode(reply), err
}
