package expansion

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

var every = objpath.Segment{Kind: objpath.Every}

// walk visits a schema's nodes in the order of their paths, and goes below those for which visit returns true.
func walk(path objpath.Path, node *props, visit func(objpath.Path, *props) bool) {
	if node == nil || !visit(path, node) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		walk(path.Join(objpath.Key(name)), crd.NodeAt(node, objpath.Of(name)), visit)
	}
	walk(path.Join(every), crd.NodeAt(node, objpath.Path{every}), visit)
}

// addStubs gives each old field a place, since the API server prunes before it calls a webhook.
func (v *version) addStubs() {
	for _, f := range v.Fields {
		if f.Into == "" && !v.declares(f.Path) {
			v.addStub(f.Path)
		}
	}
	// What a Go function or a set of a whole object gives up, only the old schema tells.
	walk(nil, v.old, func(path objpath.Path, _ *props) bool {
		kept := v.schema.Keeps(path)
		if !kept && v.writes(path) {
			v.addStub(path)
		}
		return kept
	})
}

// declares is false for a key of a map, which the schema has only a place for.
func (v *version) declares(path objpath.Path) bool {
	last := len(path) - 1
	if path[last].Kind != objpath.Field {
		return crd.NodeAt(v.target, path) != nil
	}
	parent := crd.NodeAt(v.target, path[:last])
	return crd.NodeAt(v.target, path) != nil && len(parent.Properties) > 0
}

// addStub adds one at the first part of a path that the target would prune.
func (v *version) addStub(path objpath.Path) {
	if v.schema.Keeps(path) {
		v.addSign(path, isPresent)
		return
	}
	for crd.NodeAt(v.target, path[:len(path)-1]) == nil {
		path = path[:len(path)-1]
	}
	parent := crd.NodeAt(v.expanded, path[:len(path)-1])
	if path[len(path)-1].Kind != objpath.Field || parent.Type == "array" || isScalar(parent) || parent.AdditionalProperties != nil {
		return // the parent has changed its type, and keeps all of an old value
	}
	v.addSign(path, isPresent)
	if !v.isReplaced(path) {
		v.replace(path, nil, v.stubAt(path))
	}
}

func isScalar(node *props) bool {
	return node.XIntOrString || node.Type != "" && node.Type != "object" && node.Type != "array"
}

func (v *version) isReplaced(path objpath.Path) bool {
	for end := range path {
		if _, ok := v.replaced[path[:end+1].String()]; ok {
			return true
		}
	}
	return false
}

func (v *version) replace(path objpath.Path, own, node *props) {
	v.replaced[path.String()] = own
	v.expanded = crd.WithNode(v.expanded, path, node)
}

// stubAt returns a node that keeps an old value until the webhook has seen it. Validation comes
// after that, and refuses whatever is still there.
func (v *version) stubAt(path objpath.Path) *props {
	stub := &props{XPreserveUnknownFields: new(true), Nullable: true}
	// Where several Migrations change it, the old schema shows only the first of its shapes.
	if old := crd.NodeAt(v.old, path); old != nil && old.Type != "" && v.hopsThatWrite(path) <= 1 {
		stub = outline(old)
	}
	stub.Description = crd.Deprecated + v.Advice(path) + "."
	if stub.Type == "" || stub.XPreserveUnknownFields != nil || hasTypelessElements(stub) { // CEL cannot see such a value
		stub.Not = &props{}
		return stub
	}
	stub.XValidations = apiextensionsv1.ValidationRules{{Rule: "false", Message: "this old field was not converted: " + v.Advice(path)}}
	return stub
}

func hasTypelessElements(node *props) bool {
	element := crd.NodeAt(node, objpath.Path{every})
	return element != nil && (element.Type == "" && !element.XIntOrString || hasTypelessElements(element))
}

func (v *version) hopsThatWrite(path objpath.Path) (count int) {
	for i := range v.Hops {
		if writesAny(coverage.Of(v.Hops[i:i+1]), path) {
			count++
		}
	}
	return count
}

// outline keeps of a schema what decides on pruning and on field ownership.
func outline(node *props) *props {
	out := &props{
		Type: node.Type, Nullable: node.Nullable, XPreserveUnknownFields: node.XPreserveUnknownFields, XEmbeddedResource: node.XEmbeddedResource,
		XIntOrString: node.XIntOrString, XListType: node.XListType, XListMapKeys: node.XListMapKeys, XMapType: node.XMapType,
	}
	if node.Properties != nil {
		out.Properties = map[string]props{}
	}
	for name, field := range node.Properties {
		out.Properties[name] = *outline(&field)
	}
	if more := node.AdditionalProperties; more != nil {
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: more.Allows}
		if more.Schema != nil {
			out.AdditionalProperties.Schema = outline(more.Schema)
		}
	}
	if node.Items == nil || node.Items.Schema == nil {
		return out
	}
	element := outline(node.Items.Schema)
	for _, name := range node.XListMapKeys { // each has to be required, or have a default
		key := element.Properties[name]
		if key.Default = node.Items.Schema.Properties[name].Default; key.Default == nil {
			element.Required = append(element.Required, name)
		}
		element.Properties[name] = key
	}
	out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: element}
	return out
}
