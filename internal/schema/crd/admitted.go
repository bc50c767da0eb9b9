package crd

import (
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Pruned returns an object without what its type's schema has no place for.
func (all *Schemas) Pruned(gvk schema.GroupVersionKind, object *jsontree.Node) *jsontree.Node {
	s := all.Get(gvk)
	if s == nil {
		return object
	}
	content := object.Map()
	s.Prune(content)
	pruned, _ := jsontree.FromAny(content) // it was JSON before
	pruned.Set("metadata", object.Get("metadata"))
	return pruned
}

// WithoutDefaults returns a copy of an object without the fields that hold their default.
func (all *Schemas) WithoutDefaults(gvk schema.GroupVersionKind, object *jsontree.Node) *jsontree.Node {
	object = object.Clone()
	if s := all.Get(gvk); s != nil {
		dropDefaults(s.structural, object)
	}
	return object
}

func dropDefaults(node *structuralschema.Structural, value *jsontree.Node) {
	if node == nil || !value.IsContainer() {
		return
	}
	for i, m := range value.Members() {
		dropDefaults(Child(node, value.Segment(i)), m.Value)
	}
	value.SetMembers(slices.DeleteFunc(value.Members(), func(m jsontree.Member) bool {
		fallback := node.Properties[m.Key].Default.Object
		if fallback == nil {
			return false
		}
		own, _ := jsontree.FromAny(fallback) // it was JSON before
		return jsontree.Equal(own, m.Value)
	}))
}
