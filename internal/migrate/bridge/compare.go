package bridge

import (
	"bytes"
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// SameSchema reports whether two versions differ in nothing but descriptions.
func SameSchema(a, b *apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return sameJSON(withoutProse(schemaOf(a)), withoutProse(schemaOf(b)))
}

// SameSpec compares two specs as the API server would hold them.
func SameSpec(a, b apiextensionsv1.CustomResourceDefinitionSpec) bool { return sameJSON(a, b) }

// sameJSON disregards how the defaults and enums inside are spelled.
func sameJSON[T any](a, b T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	if errX != nil || errY != nil || bytes.Equal(x, y) {
		return errX == nil && errY == nil
	}
	treeX, errX := jsontree.Parse(x)
	treeY, errY := jsontree.Parse(y)
	return errX == nil && errY == nil && jsontree.Equal(treeX, treeY)
}

// withoutProse returns a copy without descriptions, which are most of a large CRD.
func withoutProse(node *props) *props {
	if node == nil {
		return nil
	}
	out := *node
	out.Description, out.Title, out.Example, out.ExternalDocs = "", "", nil, nil
	if node.Properties != nil {
		out.Properties = make(map[string]props, len(node.Properties))
		for name, field := range node.Properties {
			out.Properties[name] = *withoutProse(&field)
		}
	}
	if node.Items != nil {
		out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: withoutProse(node.Items.Schema)}
	}
	if more := node.AdditionalProperties; more != nil {
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: more.Allows, Schema: withoutProse(more.Schema)}
	}
	return &out
}
