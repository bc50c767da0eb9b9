package crd

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// At returns the schema of the value at p, and whether pruning keeps that
// value. Below x-kubernetes-preserve-unknown-fields and in metadata a value is
// kept though it has no schema. [*] leads into a list or a map, but not into
// an object with fixed properties.
func (s *Schema) At(p objpath.Path) (node *structuralschema.Structural, kept bool) {
	node = s.structural
	keepsUnknown := s.keepsAll || node.XPreserveUnknownFields
	for i, segment := range p {
		resource := i == 0 || node.XEmbeddedResource
		if resource && segment == objpath.Key("metadata") {
			return nil, true
		}
		next := Child(node, segment)
		if next == nil {
			typeMeta := resource && i == len(p)-1 && (segment == objpath.Key("apiVersion") || segment == objpath.Key("kind"))
			anyKey := node.AdditionalProperties != nil && i == len(p)-1
			return nil, typeMeta || anyKey || keepsUnknown && mayHold(node, segment)
		}
		// A list that keeps unknown fields keeps those of its elements.
		keepsUnknown = s.keepsAll || next.XPreserveUnknownFields || keepsUnknown && next == node.Items
		node = next
	}
	return node, true
}

// Child returns the schema that node declares one segment down, or nil.
func Child(node *structuralschema.Structural, segment objpath.Segment) *structuralschema.Structural {
	if node == nil {
		return nil
	}
	if segment.Kind == objpath.Field {
		if property, ok := node.Properties[segment.Name]; ok {
			return &property
		}
	} else if node.Items != nil {
		return node.Items
	}
	if node.AdditionalProperties != nil && segment.Kind != objpath.Index {
		return node.AdditionalProperties.Structural
	}
	return nil
}

func mayHold(node *structuralschema.Structural, segment objpath.Segment) bool {
	switch node.Type {
	case "":
		return !node.XIntOrString
	case "object":
		return segment.Kind != objpath.Index
	case "array":
		return segment.Kind != objpath.Field
	}
	return false
}

// General returns a path in an object with [*] for its list indexes and for the keys of the schema's maps.
func (s *Schema) General(path objpath.Path) objpath.Path {
	out, node := path.Pattern(), s.Structural()
	for i, segment := range path {
		if node == nil {
			break
		}
		if _, declared := node.Properties[segment.Name]; !declared && node.AdditionalProperties != nil {
			out[i] = objpath.Segment{Kind: objpath.Every}
		}
		node = Child(node, segment)
	}
	return out
}

// Keeps reports whether pruning leaves a path alone. A nil Schema, as for a version that a CRD lacks, keeps nothing.
func (s *Schema) Keeps(p objpath.Path) bool {
	if s == nil {
		return false
	}
	_, kept := s.At(p)
	return kept
}
