package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is a type of object that the server offers.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	Verbs      []string
}

// Resources returns those of one group and version.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]Resource, error) {
	var list metav1.APIResourceList
	if err := c.Get(ctx, Path(gv.WithResource(""), "", ""), &list); err != nil {
		return nil, fmt.Errorf("finding the resources of %s: %w", gv, err)
	}
	var resources []Resource
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			resources = append(resources, Resource{gv.WithResource(r.Name), r.Kind, r.Namespaced, r.Verbs})
		}
	}
	return resources, nil
}

// ResourceFor returns the resource that holds a kind.
func (c *Client) ResourceFor(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	resources, err := c.Resources(ctx, gvk.GroupVersion())
	if err != nil {
		return Resource{}, err
	}
	i := slices.IndexFunc(resources, func(r Resource) bool { return r.Kind == gvk.Kind })
	if i < 0 {
		return Resource{}, fmt.Errorf("the cluster has no kind %s in %s", gvk.Kind, gvk.GroupVersion())
	}
	return resources[i], nil
}

// GroupVersions returns every version that the server offers, each group's preferred one first.
func (c *Client) GroupVersions(ctx context.Context) ([]schema.GroupVersion, error) {
	var list metav1.APIGroupList
	if err := c.Get(ctx, "/apis", &list); err != nil {
		return nil, fmt.Errorf("finding the API groups: %w", err)
	}
	all := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range list.Groups {
		for _, v := range group.Versions {
			all = append(all, schema.GroupVersion{Group: group.Name, Version: v.Version})
		}
	}
	return all, nil
}
