package managedfields

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Lists tells which of an object's lists are owned by element, as far as its managedFields show.
type Lists struct {
	// isGranular is true of a keyed list, and of a set, which has no keys.
	isGranular bool
	keys       []string
	fields     map[string]*Lists
	elements   *Lists
}

// Lists returns what the entries show.
func (entries Entries) Lists() *Lists {
	root := new(Lists)
	for _, e := range entries {
		root.add(e.set)
	}
	return root
}

func (l *Lists) add(set *fieldpath.Set) {
	set.Members.Iterate(func(element fieldpath.PathElement) { l.below(element) })
	set.Children.Iterate(func(element fieldpath.PathElement) {
		children, _ := set.Children.Get(element)
		l.below(element).add(children)
	})
}

func (l *Lists) below(element fieldpath.PathElement) *Lists {
	if name := element.FieldName; name != nil {
		if l.fields == nil {
			l.fields = map[string]*Lists{}
		}
		if l.fields[*name] == nil {
			l.fields[*name] = new(Lists)
		}
		return l.fields[*name]
	}
	if !l.isGranular {
		l.isGranular, l.elements = true, new(Lists)
	}
	if element.Key != nil && l.keys == nil {
		for _, key := range *element.Key {
			l.keys = append(l.keys, key.Name)
		}
	}
	return l.elements
}

// Keys returns those of the list at a path. A set has none, and isGranular is false if the list is owned as a whole.
func (l *Lists) Keys(path objpath.Path) (keys []string, isGranular bool) {
	switch {
	case l == nil:
		return nil, false
	case len(path) == 0:
		return l.keys, l.isGranular
	case path[0].Kind == objpath.Field:
		return l.fields[path[0].Name].Keys(path[1:])
	}
	return l.elements.Keys(path[1:])
}

// Translator returns one for a type whose schema is not at hand.
func (l *Lists) Translator(gvk schema.GroupVersionKind) (*Translator, error) {
	return newTranslator(gvk, l.model())
}

// model leaves out all types, so that a value may have changed its own.
func (l *Lists) model() *spec.Schema {
	model := new(spec.Schema)
	model.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	for name, field := range l.fields {
		if field.isGranular || len(field.fields) > 0 {
			model.SetProperty(name, *field.model())
		}
	}
	if !l.isGranular {
		return model
	}
	model.Items = &spec.SchemaOrArray{Schema: l.elements.model()}
	if len(l.keys) == 0 {
		model.AddExtension("x-kubernetes-list-type", "set")
		return model
	}
	var keys []any
	for _, name := range l.keys {
		keys = append(keys, name)
	}
	model.AddExtension("x-kubernetes-list-type", "map")
	model.AddExtension("x-kubernetes-list-map-keys", keys)
	return model
}
