package bridge

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// union returns a schema that takes the objects of several, and any mixture of their fields. What they all say alike
// of a field that no step changes stays in force. The rest becomes an outline. Defaults are those of own.
func (o outline) union(own, next *props, others ...*props) *props {
	all := append([]*props{own, next}, others...)
	if slices.Contains(all, nil) || o.isWritten(nil) { // nothing is known of some shape
		return o.root(own, next)
	}
	for i := range all {
		all[i] = withoutProse(all[i])
	}
	return o.mergeFields(nil, all)
}

func (o outline) isWritten(path objpath.Path) bool { return slices.ContainsFunc(o.written, path.Under) }

func (o outline) isAlike(path objpath.Path, nodes []*props) bool {
	differs := func(n *props) bool { return n == nil || !reflect.DeepEqual(n, nodes[0]) }
	return !slices.ContainsFunc(o.written, path.Overlaps) && !slices.ContainsFunc(nodes, differs)
}

func children(nodes []*props, segment objpath.Segment) (below []*props) {
	for _, n := range nodes {
		below = append(below, crd.ChildNode(n, segment))
	}
	return below
}

// merge returns the node for a path, or nil where leaving the value unknown does just as well. isWhole is true if
// nothing at or below it is relaxed. nodes starts with the own schema's and the next one's.
func (o outline) merge(path objpath.Path, nodes []*props) (_ *props, isWhole bool) {
	own := nodes[0]
	isOtherType := func(n *props) bool {
		return n == nil || n.Type != own.Type || !reflect.DeepEqual(n.XMapType, own.XMapType)
	}
	switch {
	case own == nil:
		return nullable(nodes), false
	case o.isAlike(path, nodes):
		return keepingUnknown(own), true
	case o.isWritten(path), slices.ContainsFunc(nodes, isOtherType):
	case own.Type == "object" && !slices.ContainsFunc(nodes, hasElements):
		return o.mergeFields(path, nodes), false
	case own.Type == "array" && o.differOnlyInside(path, nodes):
		list := *own
		list.Items, list.XValidations, list.Default = new(apiextensionsv1.JSONSchemaPropsOrArray), nil, o.defaultOf(path, nodes)
		list.Items.Schema = o.mergeFields(path.Join(every), children(nodes, every))
		return &list, false
	}
	return cmp.Or(o.node(path, own, nodes[1]), nullable(nodes)), false
}

func hasElements(n *props) bool { return n.AdditionalProperties != nil }

// nullable keeps a null that some schema allows.
func nullable(nodes []*props) *props {
	if !slices.ContainsFunc(nodes, func(n *props) bool { return n != nil && n.Nullable }) {
		return nil
	}
	return &props{XPreserveUnknownFields: new(true), Nullable: true}
}

// differOnlyInside reports whether lists have the same bounds and keys, and elements that are objects with fields.
func (o outline) differOnlyInside(path objpath.Path, lists []*props) bool {
	shell := func(list props) props {
		list.Items, list.XValidations, list.Default = nil, nil, nil
		return list
	}
	elementPath, elements := path.Join(every), children(lists, every)
	for i, list := range lists {
		element := elements[i]
		isPlain := element != nil && element.Type == "object" && element.XMapType == nil && !hasElements(element)
		if !isPlain || !reflect.DeepEqual(shell(*list), shell(*lists[0])) {
			return false
		}
	}
	keyChanges := func(key string) bool {
		isRequiredOtherwise := func(n *props) bool {
			return slices.Contains(n.Required, key) != slices.Contains(elements[0].Required, key)
		}
		return slices.ContainsFunc(elements, isRequiredOtherwise) || !o.isAlike(elementPath.Join(objpath.Key(key)), children(elements, objpath.Key(key)))
	}
	return !o.isWritten(elementPath) && !slices.ContainsFunc(lists[0].XListMapKeys, keyChanges)
}

func (o outline) defaultOf(path objpath.Path, nodes []*props) *apiextensionsv1.JSON {
	if nodes[0].Default == nil || !o.keepDefault(path, nodes[0], nodes[1]) {
		return nil
	}
	return nodes[0].Default
}

// mergeFields is merge for objects. It keeps the requirements and rules that all have, unless they concern a relaxed field.
func (o outline) mergeFields(path objpath.Path, nodes []*props) *props {
	own := nodes[0]
	out := anything()
	out.Type, out.XMapType, out.Default, out.Properties = "object", own.XMapType, o.defaultOf(path, nodes), map[string]props{}
	out.Nullable = nullable(nodes) != nil
	isRelaxed := map[string]bool{}
	for _, n := range nodes {
		for name := range n.Properties {
			if _, isDone := isRelaxed[name]; isDone {
				continue
			}
			field, isWhole := o.merge(path.Join(objpath.Key(name)), children(nodes, objpath.Key(name)))
			if isRelaxed[name] = !isWhole; field != nil {
				out.Properties[name] = *field
			}
			if len(path) == 0 && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
				// The API server allows no other keywords here.
				if out.Properties[name] = n.Properties[name]; !isWhole {
					delete(out.Properties, name)
				}
			}
		}
	}
	for _, name := range own.Required {
		isOptional := func(n *props) bool { return !slices.Contains(n.Required, name) }
		// A default that the bridge sheds may be all that has met the requirement.
		if !isRelaxed[name] && !slices.ContainsFunc(nodes, isOptional) {
			out.Required = append(out.Required, name)
		}
	}
	for _, rule := range own.XValidations {
		isLacking := func(n *props) bool {
			return !slices.ContainsFunc(n.XValidations, func(r apiextensionsv1.ValidationRule) bool { return r.Rule == rule.Rule })
		}
		if !slices.ContainsFunc(nodes, isLacking) && readsOnly(rule, out, isRelaxed) {
			out.XValidations = append(out.XValidations, rule)
		}
	}
	return out
}

var selection = regexp.MustCompile(`\b(?:self|oldSelf)\b(?:\.\??(\w+))?`)

// readsOnly reports whether a rule uses an object for nothing but selecting fields that are not relaxed.
func readsOnly(rule apiextensionsv1.ValidationRule, object *props, isRelaxed map[string]bool) bool {
	names := []string{}
	for _, match := range selection.FindAllStringSubmatch(rule.Rule+" "+rule.MessageExpression, -1) {
		names = append(names, match[1])
	}
	if first, _, _ := strings.Cut(strings.TrimPrefix(rule.FieldPath, "."), "."); first != "" {
		names = append(names, first)
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		_, isField := object.Properties[name]
		return !isField || isRelaxed[name]
	})
}

// keepingUnknown returns a node that prunes nothing, so that data which the CRD hides reaches the journal.
func keepingUnknown(n *props) *props {
	out := *n
	if n.Type == "object" && !hasElements(n) {
		out.XPreserveUnknownFields, out.Properties = new(true), maps.Clone(n.Properties)
		for name, field := range n.Properties {
			if isObjectMeta := n.XEmbeddedResource && name == "metadata"; !isObjectMeta {
				out.Properties[name] = *keepingUnknown(&field)
			}
		}
	}
	if n.Items != nil && n.Items.Schema != nil {
		out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: keepingUnknown(n.Items.Schema)}
	}
	if hasElements(n) && n.AdditionalProperties.Schema != nil {
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: keepingUnknown(n.AdditionalProperties.Schema)}
	}
	return &out
}
