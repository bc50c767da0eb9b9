package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Resource is a type of object that the server offers.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	Verbs      []string
}

// ResourceFor returns the resource that holds a kind.
func (c *Client) ResourceFor(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	var list metav1.APIResourceList
	if err := c.Get(ctx, Path(gvk.GroupVersion().WithResource(""), "", ""), &list); err != nil {
		return Resource{}, fmt.Errorf("finding the resources of %s: %w", gvk.GroupVersion(), err)
	}
	resources := resourcesIn(&list)
	i := slices.IndexFunc(resources, func(r Resource) bool { return r.Kind == gvk.Kind })
	if i < 0 {
		return Resource{}, fmt.Errorf("the cluster has no kind %s in %s", gvk.Kind, gvk.GroupVersion())
	}
	return resources[i], nil
}

// Preferred returns every resource at one version, and the groups that did not answer.
func (c *Client) Preferred() (resources []Resource, silent []schema.GroupVersion, err error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return nil, nil, err
	}
	lists, err := client.ServerPreferredResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("finding the cluster's resources: %w", err)
	}
	for _, list := range lists {
		resources = append(resources, resourcesIn(list)...)
	}
	return resources, slices.Collect(maps.Keys(failed)), nil
}

func resourcesIn(list *metav1.APIResourceList) (resources []Resource) {
	gv := schema.FromAPIVersionAndKind(list.GroupVersion, "").GroupVersion()
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			resources = append(resources, Resource{gv.WithResource(r.Name), r.Kind, r.Namespaced, r.Verbs})
		}
	}
	return resources
}
