package crd

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ServedVersion returns the storage version if it is served, else any served one, or "".
func ServedVersion(c *apiextensionsv1.CustomResourceDefinition) string {
	names := append([]string{StorageVersion(c)}, VersionNames(c)...)
	if i := slices.IndexFunc(names, func(name string) bool { v := Version(c, name); return v != nil && v.Served }); i >= 0 {
		return names[i]
	}
	return ""
}

// Unrelated projects use the same kinds, such as Cluster, and one project's kinds share fields.
const (
	likenessOfOneKind  = 0.4
	likenessOfOneGroup = 0.6
)

// Successor returns the candidate that looks most like a CRD under another name, or nil: one with
// the same kind or group, and much the same fields.
func Successor(old *apiextensionsv1.CustomResourceDefinition, candidates []*apiextensionsv1.CustomResourceDefinition) (best *apiextensionsv1.CustomResourceDefinition) {
	highest := 0.0
	for _, c := range candidates {
		sameKind, sameGroup := c.Spec.Names.Kind == old.Spec.Names.Kind, c.Spec.Group == old.Spec.Group
		if sameKind == sameGroup {
			continue
		}
		score := likeness(old, c)
		if sameKind && score >= likenessOfOneKind {
			score++
		} else if sameKind || score < likenessOfOneGroup {
			continue
		}
		if score > highest {
			best, highest = c, score
		}
	}
	return best
}

// likeness is the share of field names, at any depth, that two CRDs have in common.
func likeness(a, b *apiextensionsv1.CustomResourceDefinition) float64 {
	x, y := fieldNames(a), fieldNames(b)
	if x.Len()+y.Len() == 0 {
		return likenessOfOneKind // enough for one kind in two groups, and no more
	}
	return 2 * float64(x.Intersection(y).Len()) / float64(x.Len()+y.Len())
}

// fieldNames leaves out the status, where most kinds look alike.
func fieldNames(c *apiextensionsv1.CustomResourceDefinition) sets.Set[string] {
	names := sets.New[string]()
	var add func(node *props)
	add = func(node *props) {
		if node == nil {
			return
		}
		for name, field := range node.Properties {
			names.Insert(strings.ToLower(name))
			add(&field)
		}
		if node.Items != nil {
			add(node.Items.Schema)
		}
		if node.AdditionalProperties != nil {
			add(node.AdditionalProperties.Schema)
		}
	}
	if root := RootOf(c, StorageVersion(c)); root != nil {
		for name, field := range root.Properties {
			if name != "status" && name != "metadata" {
				add(&field)
			}
		}
	}
	return names
}
