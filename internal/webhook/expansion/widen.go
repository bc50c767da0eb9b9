package expansion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// These stand beside the types of a schema.
const (
	anyType     = ""
	intOrString = "int-or-string"
)

var castTypes = map[v1alpha1.Type]string{
	v1alpha1.TypeString: "string", v1alpha1.TypeDuration: "string", v1alpha1.TypeYAML: "string", v1alpha1.TypeJSON: "string",
	v1alpha1.TypeInteger: "integer", v1alpha1.TypeSeconds: "integer", v1alpha1.TypeMilliseconds: "integer",
	v1alpha1.TypeNumber: "number", v1alpha1.TypeBoolean: "boolean", v1alpha1.TypeObject: "object",
}

func typeOf(node *props) string {
	if node.XIntOrString {
		return intOrString
	}
	return node.Type
}

func isIntOrString(name string) bool {
	return name == "integer" || name == "string" || name == intOrString
}

// holds reports whether every value of another type is one of a node's.
func holds(node *props, other string) bool {
	own := typeOf(node)
	return own == anyType || own == other || own == "number" && other == "integer" || own == intOrString && isIntOrString(other)
}

// widenRetyped lets each field whose type has changed hold its old type too. Else the API server
// would prune such a value, or fail a server-side apply of it, before it calls the webhook.
func (v *version) widenRetyped() (err error) {
	walk(nil, v.target, func(path objpath.Path, node *props) bool {
		if len(path) == 0 || err != nil {
			return err == nil
		}
		oldTypes := slices.DeleteFunc(v.oldTypes(path), func(old string) bool { return holds(node, old) })
		if len(oldTypes) > 0 {
			err = v.widen(path, node, oldTypes)
		}
		return len(oldTypes) == 0
	})
	return err
}

// oldTypes returns those that a field may have had, going by the old schema and the steps.
func (v *version) oldTypes(path objpath.Path) (types []string) {
	if old := crd.NodeAt(v.old, path); old != nil && v.writes(path) {
		types = append(types, typeOf(old))
	}
	for i, e := range v.steps {
		isAtPath := slices.ContainsFunc(v.inputs[i], func(input objpath.Path) bool { return len(input) == len(path) && input.Under(path) })
		if old, ok := typeBefore(e, path); ok && isAtPath && (e.Input != engine.Takes || !v.hasOldChildren(path)) {
			types = append(types, old)
		}
	}
	return types
}

// hasOldChildren reports whether the old schema shows an object with fields that the target lacks. Stubs will do for those.
func (v *version) hasOldChildren(path objpath.Path) bool {
	old, own := crd.NodeAt(v.old, path), crd.NodeAt(v.target, path)
	if old == nil || old.Type != "object" || old.XPreserveUnknownFields != nil || v.hopsThatWrite(path) > 1 {
		return false
	}
	for name := range old.Properties {
		if _, stays := own.Properties[name]; !stays {
			return true
		}
	}
	return false
}

func typeBefore(e engine.Effect, path objpath.Path) (_ string, retypes bool) {
	switch e.Output {
	case engine.Cast:
		return castTypes[e.CastFrom], true
	case engine.Reshaped:
		return anyType, true
	}
	return anyType, e.Input == engine.Takes && e.To.Under(e.Path) && len(e.Path) == len(path)
}

func (v *version) widen(path objpath.Path, own *props, oldTypes []string) error {
	node := own.DeepCopy()
	node.Description = crd.Deprecated + "its old form. " + own.Description
	v.addSign(path, hasOtherType(typeOf(own)))
	if slices.ContainsFunc(v.Fields, func(f Field) bool { return f.Into != "" && len(f.Path) == len(path) && f.Path.Under(path) }) && len(own.Properties) > 0 {
		v.addSign(path, hasOtherKeys(slices.Sorted(maps.Keys(own.Properties))))
	}
	if isIntOrString(typeOf(own)) && !slices.ContainsFunc(oldTypes, func(old string) bool { return !isIntOrString(old) }) {
		node.XIntOrString = true
	} else if err := v.makeTypeless(path, node); err != nil {
		return err
	}
	node.Type = ""
	node.AllOf = append(node.AllOf, onlyOfType(typeOf(own)))
	v.replace(path, own, node)
	return nil
}

func (v *version) makeTypeless(path objpath.Path, node *props) (err error) {
	walk(path, node, func(below objpath.Path, n *props) bool {
		if len(n.XValidations) > 0 {
			err = cmp.Or(err, fmt.Errorf("%s has changed its type, and the rule at %s cannot stand on a field of two types: give the new form a name of its own", path, below))
		}
		return true
	})
	if node.XListType != nil && *node.XListType != "atomic" {
		v.notes = append(v.notes, fmt.Sprintf("%s has two types until the CRD contracts: it is one manager's as a whole, and its elements are not checked for duplicates", path))
	}
	if node.Type != "string" {
		node.Format = "" // without a type, no number has a format
	}
	node.XPreserveUnknownFields, node.XIntOrString, node.XEmbeddedResource = new(true), false, false
	node.XListType, node.XListMapKeys, node.XMapType = nil, nil, nil
	return err
}

// onlyOfType says what type said, in bounds that no value of another type can meet. A structural
// schema has no other way, and these, unlike type, count only after the webhook.
func onlyOfType(own string) (only props) {
	one, none := new(int64(1)), new(int64(0))
	if own != "string" && own != intOrString {
		only.MinLength, only.MaxLength = one, none
	}
	switch own {
	case "integer", intOrString:
		only.MultipleOf = new(1.0)
	case "number":
	default:
		only.Minimum, only.Maximum = new(1.0), new(0.0)
	}
	if own != "array" {
		only.MinItems, only.MaxItems = one, none
	}
	if own != "object" {
		only.MinProperties, only.MaxProperties = one, none
	}
	if own != "boolean" {
		only.Not = &props{Enum: []apiextensionsv1.JSON{{Raw: []byte("true")}, {Raw: []byte("false")}}}
	}
	return only
}
