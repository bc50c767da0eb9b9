package crd

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Schemas holds every version of some CRDs, and answers the engine's questions
// about them. It is safe for concurrent use, and nil holds nothing.
type Schemas struct {
	byType map[schema.GroupVersionKind]*Schema
}

// NewSchemas returns the schemas of all versions of crds.
func NewSchemas(crds []*apiextensionsv1.CustomResourceDefinition) (*Schemas, error) {
	all := &Schemas{byType: map[schema.GroupVersionKind]*Schema{}}
	for _, c := range crds {
		for _, version := range VersionNames(c) {
			s, err := NewSchema(c, version)
			if err != nil {
				return nil, err
			}
			all.byType[s.gvk] = s
		}
	}
	return all, nil
}

// Get returns the schema of a type, or nil.
func (all *Schemas) Get(gvk schema.GroupVersionKind) *Schema {
	if all == nil {
		return nil
	}
	return all.byType[gvk]
}

// ListKeys returns the x-kubernetes-list-map-keys of a list, if it has any.
func (all *Schemas) ListKeys(gvk schema.GroupVersionKind, list objpath.Path) []string {
	if s := all.Get(gvk); s != nil {
		if node, _ := s.At(list); node != nil {
			return node.XListMapKeys
		}
	}
	return nil
}

// Allows is that of a type's Schema. A type that has none here allows everything.
func (all *Schemas) Allows(gvk schema.GroupVersionKind, at objpath.Path, value []byte) bool {
	s := all.Get(gvk)
	return s == nil || s.Allows(at, value)
}

// Allows reports whether the JSON value may stand at a path: nothing in it
// would be pruned, and it is valid but for missing required fields. CEL rules
// are not asked, since they need the whole object.
func (s *Schema) Allows(at objpath.Path, value []byte) bool {
	var v any
	node, kept := s.At(at)
	if !kept || json.Unmarshal(value, &v) != nil {
		return false
	}
	if len(at) > 0 && at[0] == objpath.Key("metadata") {
		return allowsMetadata(at, v)
	}
	if node == nil {
		return true
	}
	if v == nil {
		return node.Nullable
	}
	if !s.keepsAll && prunesAny(s, at, *node, v) {
		return false
	}
	validator, err := s.validatorAt(at)
	if err != nil {
		return false
	}
	errs := validation.ValidateCustomResource(nil, v, validator)
	holder := &structuralschema.Structural{Properties: map[string]structuralschema.Structural{"value": *node}}
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, holder, map[string]any{"value": v})...)
	return !slices.ContainsFunc(errs, func(err *field.Error) bool { return err.Type != field.ErrorTypeRequired })
}

func allowsMetadata(at objpath.Path, v any) bool {
	for _, segment := range slices.Backward(at) {
		v = map[string]any{segment.Name: v}
	}
	obj, _ := v.(map[string]any)
	return len(validateMetadata(obj)) == 0
}

func prunesAny(s *Schema, at objpath.Path, node structuralschema.Structural, v any) bool {
	// The element of a list that keeps unknown fields does not say so itself.
	if s.Keeps(at.Join(objpath.Key(""))) && node.AdditionalProperties == nil {
		node.XPreserveUnknownFields = true
	}
	return len(pruning.PruneWithOptions(v, &node, len(at) == 0, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})) > 0
}
