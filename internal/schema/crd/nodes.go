package crd

import (
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// RootOf returns the schema of a version as it is written, or nil. c may be nil.
func RootOf(c *apiextensionsv1.CustomResourceDefinition, version string) *apiextensionsv1.JSONSchemaProps {
	if c == nil {
		return nil
	}
	if v := Version(c, version); v != nil && v.Schema != nil {
		return v.Schema.OpenAPIV3Schema
	}
	return nil
}

// NodeAt returns what a schema, which may be nil, declares at a path, or nil.
func NodeAt(node *apiextensionsv1.JSONSchemaProps, path objpath.Path) *apiextensionsv1.JSONSchemaProps {
	for _, segment := range path {
		node = ChildNode(node, segment)
	}
	return node
}

// ChildNode is Child for a schema as it is written.
func ChildNode(node *apiextensionsv1.JSONSchemaProps, segment objpath.Segment) *apiextensionsv1.JSONSchemaProps {
	if node == nil {
		return nil
	}
	if field, ok := node.Properties[segment.Name]; ok && segment.Kind == objpath.Field {
		return new(field)
	}
	switch {
	case node.Items != nil && segment.Kind != objpath.Field:
		return node.Items.Schema
	case node.AdditionalProperties != nil && segment.Kind != objpath.Index:
		return node.AdditionalProperties.Schema
	}
	return nil
}

// WithNode returns a schema that has another node at a path, or for nil, no such field. The
// path's parent has to be declared. root stays as it is, and shares the rest.
func WithNode(root *apiextensionsv1.JSONSchemaProps, path objpath.Path, node *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	if len(path) == 0 {
		return node
	}
	out, below := *root, WithNode(NodeAt(root, path[:1]), path[1:], node)
	switch {
	case out.Items != nil && path[0].Kind != objpath.Field:
		out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: below}
	case out.AdditionalProperties != nil && out.AdditionalProperties.Schema != nil:
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: below}
	default:
		out.Properties = map[string]props{}
		maps.Copy(out.Properties, root.Properties)
		delete(out.Properties, path[0].Name)
		if below != nil {
			out.Properties[path[0].Name] = *below
		}
		if len(out.Properties) == 0 {
			out.Properties = nil
		}
	}
	return &out
}
