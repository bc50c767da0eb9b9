package acceptance

import (
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	props      = apiextensionsv1.JSONSchemaProps
)

// Grafted returns two releases' CRDs with the schemas that spec.schemas gives their free-form subtrees. set may be nil.
func Grafted(set *engine.Set, old, next []*definition) (_, _ []*definition, err error) {
	used := map[engine.Position]bool{}
	before, after := grafter{set, old, used}, grafter{set, next, used}
	if old, err = before.all(); err != nil {
		return nil, nil, err
	}
	if next, err = after.all(); err != nil {
		return nil, nil, err
	}
	for _, m := range set.All() {
		for _, s := range m.Subschemas {
			c := crd.Find(next, m.GroupKind)
			if isCurrent := crd.RootOf(c, m.From) != nil && !m.Within(); isCurrent && !used[s.Position] {
				return nil, nil, fmt.Errorf("%s: neither %s nor %s of the CRD leaves %s free-form", s.Position, m.From, m.To, s.Path)
			}
		}
	}
	return old, next, nil
}

// grafter works on one release.
type grafter struct {
	set  *engine.Set
	crds []*definition
	used map[engine.Position]bool
}

func (g grafter) all() (grafted []*definition, _ error) {
	for _, c := range g.crds {
		out := *c
		out.Spec.Versions = slices.Clone(c.Spec.Versions)
		for i, v := range c.Spec.Versions {
			root, err := g.root(crd.GroupKind(c).WithVersion(v.Name), nil)
			if err != nil {
				return nil, err
			}
			if root != nil {
				out.Spec.Versions[i].Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}
			}
		}
		grafted = append(grafted, &out)
	}
	return grafted, nil
}

// root returns the schema of a type with its grafts. One that holds itself does so once, and is free-form below that.
func (g grafter) root(gvk schema.GroupVersionKind, open []engine.Position) (*props, error) {
	root := crd.RootOf(crd.Find(g.crds, gvk.GroupKind()), gvk.Version)
	for _, s := range g.subschemasOf(gvk) {
		place := crd.NodeAt(root, s.Path)
		if place == nil || !ptr.Deref(place.XPreserveUnknownFields, false) || slices.Contains(open, s.Position) {
			continue
		}
		source, err := g.root(schema.GroupVersionKind{Group: gvk.Group, Version: gvk.Version, Kind: s.Kind}, append(slices.Clip(open), s.Position))
		if err != nil {
			return nil, err
		}
		if source = crd.NodeAt(source, s.Source); source == nil {
			return nil, fmt.Errorf("%s: no given CRD has %s in a %s of %s", s.Position, s.Source, s.Kind, gvk.GroupVersion())
		}
		graft := withoutDefaults(*source)
		if graft.Properties != nil {
			maps.Copy(graft.Properties, place.Properties)
		}
		root, g.used[s.Position] = crd.WithNode(root, s.Path, &graft), true
	}
	return root, nil
}

func (g grafter) subschemasOf(gvk schema.GroupVersionKind) (all []engine.Subschema) {
	for _, m := range g.set.All() {
		isSource := m.GroupKind == gvk.GroupKind() && m.From == gvk.Version
		isTarget := m.To == gvk.Version && (m.Destination == gvk.GroupKind() || !m.IsMove() && m.GroupKind == gvk.GroupKind())
		if isSource || isTarget {
			all = append(all, m.Subschemas...)
		}
	}
	return all
}

// withoutDefaults returns a copy of a schema for a place where the API server fills nothing in.
func withoutDefaults(node props) props {
	node.Default, node.Properties = nil, maps.Clone(node.Properties)
	for name, field := range node.Properties {
		node.Properties[name] = withoutDefaults(field)
	}
	if node.Items != nil && node.Items.Schema != nil {
		node.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(withoutDefaults(*node.Items.Schema))}
	}
	if extra := node.AdditionalProperties; extra != nil && extra.Schema != nil {
		node.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(withoutDefaults(*extra.Schema))}
	}
	return node
}
