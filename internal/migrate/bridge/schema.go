package bridge

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type props = apiextensionsv1.JSONSchemaProps

var every = objpath.Segment{Kind: objpath.Every}

// outline makes a schema under which any object is valid and nothing is pruned. Of
// the schema that it starts from it keeps only what changes how an object is read or
// owned. That makes it small, and lets it hold data that fits neither CRD.
type outline struct {
	// keepDefault decides about each default; next is the coming schema's node, or nil.
	keepDefault func(path objpath.Path, live, next *props) bool
	// ownership keeps the list and map types. Without them, the first write
	// would make a keyed list one manager's as a whole.
	ownership bool
	// written are the paths that steps change, where no type can be relied on.
	written []objpath.Path
	// typed are the paths of selectable fields, which have to have a type.
	typed []objpath.Path
}

func (o outline) root(live, next *props) *props {
	out := anything()
	if live != nil {
		o.fields(out, nil, live, next)
	}
	out.Type = "object"
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(out.Properties, name)
	}
	return out
}

func anything() *props { return &props{XPreserveUnknownFields: new(true)} }

// node returns nil where leaving the value unknown does just as well.
func (o outline) node(path objpath.Path, live, next *props) *props {
	out := anything()
	out.Nullable = live.Nullable || next != nil && next.Nullable
	needed := o.fields(out, path, live, next)
	if live.Default != nil && o.keepDefault(path, live, next) {
		out.Default, needed = live.Default, true
	}
	if slices.ContainsFunc(o.typed, func(p objpath.Path) bool { return slices.Equal(p, path) }) {
		out.Type, out.XPreserveUnknownFields, needed = live.Type, nil, true
	}
	if o.ownership && live.XMapType != nil && *live.XMapType == "atomic" && o.stays(path, live, next) {
		out.Type, out.XMapType, needed = "object", live.XMapType, true
	}
	if o.ownership && o.keyList(out, path, live, next) {
		needed = true
	}
	if !needed {
		return nil
	}
	return out
}

// fields fills in what is needed below a node, and reports whether anything is.
func (o outline) fields(out *props, path objpath.Path, live, next *props) bool {
	for name, field := range live.Properties {
		if below := o.node(path.Join(objpath.Key(name)), &field, crd.ChildNode(next, objpath.Key(name))); below != nil {
			if out.Properties == nil {
				out.Properties = map[string]props{}
			}
			out.Properties[name] = *below
		}
	}
	if element := crd.ChildNode(live, every); element != nil {
		switch below := o.node(path.Join(every), element, crd.ChildNode(next, every)); {
		case below == nil:
		case live.Items != nil:
			out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: below}
		default:
			out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: below}
		}
	}
	return out.Properties != nil || out.Items != nil || out.AdditionalProperties != nil
}

// stays reports whether a value is sure to have the same type before and after.
func (o outline) stays(path objpath.Path, live, next *props) bool {
	return live != nil && (next == nil || next.Type == live.Type) &&
		!slices.ContainsFunc(o.written, func(p objpath.Path) bool { return len(p) == len(path) && p.Under(path) })
}

// keyList keeps a list a set or a keyed list, if both shapes will fit that.
func (o outline) keyList(out *props, path objpath.Path, live, next *props) bool {
	element, nextElement, elementPath := crd.ChildNode(live, every), crd.ChildNode(next, every), path.Join(every)
	if live.XListType == nil || *live.XListType == "atomic" || !o.stays(path, live, next) || !o.stays(elementPath, element, nextElement) {
		return false
	}
	if next != nil && (next.XListType == nil || *next.XListType != *live.XListType || !slices.Equal(next.XListMapKeys, live.XListMapKeys)) {
		return false
	}
	items := anything()
	if out.Items != nil {
		items = out.Items.Schema.DeepCopy()
	}
	if items.Type, items.Nullable = element.Type, false; element.Type == "array" {
		return false
	}
	for _, name := range live.XListMapKeys {
		key := objpath.Key(name)
		if !o.stays(elementPath.Join(key), crd.ChildNode(element, key), crd.ChildNode(nextElement, key)) {
			return false
		}
		if items.Properties == nil {
			items.Properties = map[string]props{}
		}
		own := element.Properties[name]
		if items.Properties[name] = (props{Type: own.Type, XIntOrString: own.XIntOrString, Default: own.Default}); own.Default == nil {
			items.Required = append(items.Required, name)
		}
	}
	out.Type, out.XListType, out.XListMapKeys = "array", live.XListType, live.XListMapKeys
	out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: items}
	return true
}

func sameDefault(live, next *props) bool {
	return next != nil && next.Default != nil && sameJSON(live.Default, next.Default)
}
