package hazard

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Predecessor is an installed CRD that a release does not ship, and the one of its CRDs that seems to take its place.
type Predecessor struct {
	Old, Successor *apiextensionsv1.CustomResourceDefinition
}

// Predecessors returns those of a release. A CRD that is installed already can follow only one of its own kind,
// since a release need not be given whole. A user who may not list CRDs is told of none.
func (c *Cluster) Predecessors(ctx context.Context, upgrades []Upgrade) (all []Predecessor, _ error) {
	var names []string
	list := c.Client.Metadata.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).List
	err := kube.EachTyped(ctx, list, metav1.ListOptions{}, func(o *metav1.PartialObjectMetadata) { names = append(names, o.Name) })
	if err != nil {
		return nil, unlessForbidden(err)
	}
	isUnused := map[*definition]func() bool{}
	for _, u := range upgrades {
		isUnused[u.Target] = sync.OnceValue(func() bool { return u.Live == nil || c.isEmpty(ctx, u.Live) })
	}
	for _, name := range names {
		plural, group, _ := strings.Cut(name, ".")
		var candidates []*definition
		for _, u := range upgrades {
			if u.Target == nil || u.Target.Name == name {
				continue
			}
			isNamesake := u.Target.Spec.Names.Plural == plural && (areRelated(group, u.Target.Spec.Group) || isUnused[u.Target]())
			if isNamesake || u.Live == nil && u.Target.Spec.Group == group {
				candidates = append(candidates, u.Target)
			}
		}
		if len(candidates) == 0 || slices.ContainsFunc(upgrades, func(u Upgrade) bool { return u.Target != nil && u.Target.Name == name }) {
			continue
		}
		old, err := c.Client.CRDs.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return all, err
		}
		if successor := crd.Successor(old, candidates); successor != nil {
			all = append(all, Predecessor{old, successor})
		}
	}
	return all, nil
}

// areRelated reports whether one group begins like the other, or holds it whole.
func areRelated(a, b string) bool {
	first := func(group string) string { label, _, _ := strings.Cut(group, "."); return label }
	return first(a) == first(b) || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

func resourceOf(c *definition) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.Spec.Group, Version: crd.ServedVersion(c), Resource: c.Spec.Names.Plural}
}

func (c *Cluster) isEmpty(ctx context.Context, live *definition) bool {
	if ConversionWebhook(live) != nil {
		return false // it is in use, and a list may have to wait for that
	}
	list, err := c.Client.Metadata.Resource(resourceOf(live)).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) == 0
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// LeftBehind finds the objects of predecessors that have not moved, but for the kinds that are about to. Each hazard's CRD is the successor.
func (c *Cluster) LeftBehind(ctx context.Context, upgrades []Upgrade, moves func(schema.GroupKind) bool) (hazards []Hazard, _ error) {
	predecessors, err := c.Predecessors(ctx, upgrades)
	if err != nil {
		return nil, fmt.Errorf("looking for objects that the release leaves behind: %w", err)
	}
	for _, p := range predecessors {
		if moves(crd.GroupKind(p.Old)) {
			continue
		}
		unmoved, err := c.Unmoved(ctx, p.Old)
		if unlessForbidden(err) != nil {
			return hazards, fmt.Errorf("looking for objects that the release leaves behind in %s: %w", p.Old.Name, err)
		}
		if len(unmoved) == 0 {
			continue
		}
		h := Hazard{
			Code: LeftBehind, CRD: p.Successor.Name, Object: "CustomResourceDefinition " + p.Old.Name, Objects: unmoved,
			Cause: fmt.Sprintf("%s seems to take the place of %s, whose objects stay behind, where the new operator does not see them", p.Successor.Name, p.Old.Name),
		}
		hazards = append(hazards, h.withCure("If that is so, migrate with a Migration that moves them: crdshift diff cluster NEW --scaffold writes one.", ""))
	}
	return hazards, nil
}

// Unmoved returns the names of a CRD's objects that no run has moved.
func (c *Cluster) Unmoved(ctx context.Context, old *apiextensionsv1.CustomResourceDefinition) (names []string, _ error) {
	resource := resourceOf(old)
	if resource.Version == "" {
		return nil, nil
	}
	err := kube.EachTyped(ctx, c.Client.Metadata.Resource(resource).List, metav1.ListOptions{}, func(o *metav1.PartialObjectMetadata) {
		if o.Annotations[marks.MovedToAnnotation] == "" {
			names = append(names, path.Join(o.Namespace, o.Name))
		}
	})
	return names, err
}

// PluralOf returns the resource of a kind, or "" if the cluster serves none.
func (c *Cluster) PluralOf(ctx context.Context, kind schema.GroupKind) (string, error) {
	holders, err := c.holders(ctx, kind.Group)
	if i := slices.IndexFunc(holders, func(h holder) bool { return h.Kind == kind.Kind }); i >= 0 {
		return holders[i].Plural, nil
	}
	return "", err
}
