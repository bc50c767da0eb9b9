package managedfields

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Origin says where the value at a path of a new object was in the old one, as
// engine.Result.Origin does.
type Origin func(objpath.Path) (from []objpath.Path, derived bool)

// Translator moves ownership to the paths of one schema.
type Translator struct {
	apiVersion string
	types      managedfields.TypeConverter
}

// NewTranslator returns the Translator for a schema.
func NewTranslator(schema *crd.Schema) (*Translator, error) {
	return newTranslator(schema.GroupVersionKind(), schema.Structural().ToKubeOpenAPI())
}

func newTranslator(gvk runtimeschema.GroupVersionKind, model *spec.Schema) (*Translator, error) {
	model.Properties = maps.Clone(model.Properties)
	model.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty())
	model.SetProperty("metadata", *spec.MapProperty(spec.MapProperty(spec.StringProperty())))
	model.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
	types, err := managedfields.NewTypeConverter(map[string]*spec.Schema{"object": model}, true)
	return &Translator{gvk.GroupVersion().String(), types}, err
}

// Translate returns entries as they should be once before has become after. Those
// that are chosen describe before, and get the new paths and version.
func (t *Translator) Translate(entries Entries, chosen func(apiVersion string) bool, before, after *jsontree.Node, origin Origin) (Entries, error) {
	fields, err := t.fieldsOf(after)
	if err != nil {
		return nil, err
	}
	var out, moving Entries
	var claimed []claims
	for _, e := range entries {
		if !chosen(e.APIVersion) {
			out = out.with(e, e.set)
		} else if isOther(e) {
			claimed = append(claimed, claimsOf(e.set, before))
			e.APIVersion, e.set = t.apiVersion, unmoved(e.set, after, origin)
			moving = append(moving, e)
		}
	}
	eachIn(fields, after, func(field fieldpath.Path, path objpath.Path) {
		sources, derived := origin(path)
		for _, source := range sources {
			// What was computed from a field that is still there is nobody's: its
			// owner never sent it, and by not sending it again would remove it.
			if derived && after.Find(source) != nil {
				continue
			}
			for _, i := range owners(claimed, source, derived || !slices.Equal(source, path), isLeaf(fields, field)) {
				moving[i].set.Insert(field)
			}
		}
	})
	for _, e := range moving {
		out = out.with(e, e.set)
	}
	return out, nil
}

// fieldsOf returns all that can be owned in an object, but for the metadata that no step writes.
func (t *Translator) fieldsOf(object *jsontree.Node) (*fieldpath.Set, error) {
	content := object.Clone()
	content.Set("metadata", jsontree.NewObject())
	for _, key := range []string{"labels", "annotations"} {
		content.Get("metadata").Set(key, object.Get("metadata", key).Clone())
	}
	content.Set("apiVersion", jsontree.NewString(t.apiVersion))
	value, err := t.types.ObjectToTyped(&unstructured.Unstructured{Object: content.Map()}, typed.AllowDuplicates)
	if err != nil {
		return nil, fmt.Errorf("finding its fields' owners: %w", err)
	}
	return value.ToFieldSet()
}

// unmoved returns the members of a set whose paths did not get another field's value.
func unmoved(set *fieldpath.Set, after *jsontree.Node, origin Origin) *fieldpath.Set {
	out := fieldpath.NewSet()
	eachIn(set, after, func(field fieldpath.Path, path objpath.Path) {
		if from, derived := origin(path); derived || len(from) == 0 || slices.Equal(from[0].Pattern(), path.Pattern()) {
			out.Insert(field)
		}
	})
	return out
}

func isLeaf(set *fieldpath.Set, field fieldpath.Path) bool {
	for _, element := range field {
		var ok bool
		if set, ok = set.Children.Get(element); !ok {
			return true
		}
	}
	return false
}

// claims are the paths by index that one manager owns in an object.
type claims struct{ exact, above map[string]bool }

func claimsOf(set *fieldpath.Set, object *jsontree.Node) claims {
	c := claims{map[string]bool{}, map[string]bool{}}
	eachIn(set, object, func(_ fieldpath.Path, path objpath.Path) {
		c.exact[path.String()] = true
		for end := len(path) - 1; end > 0 && !c.above[path[:end].String()]; end-- {
			c.above[path[:end].String()] = true
		}
	})
	return c
}

func (c claims) covers(path objpath.Path, orBelow bool) bool {
	return c.exact[path.String()] || orBelow && c.above[path.String()]
}

// reaches reports whether the manager owns a path, a part of it, or a whole that it is part of.
func (c claims) reaches(path objpath.Path) bool {
	for end := len(path) - 1; end > 0; end-- {
		if parent := path[:end].String(); c.exact[parent] && !c.above[parent] {
			return true
		}
	}
	return c.covers(path, true)
}

// owners returns who owned a path. Failing an exact owner, a value that has become
// one whole goes to those who owned its parts, and a part of what was one whole
// goes to those who owned that.
func owners(claimed []claims, path objpath.Path, moved, leaf bool) []int {
	matching := func(test func(claims) bool) (found []int) {
		for i, c := range claimed {
			if test(c) {
				found = append(found, i)
			}
		}
		return found
	}
	if found := matching(func(c claims) bool { return c.covers(path, leaf) }); len(found) > 0 {
		return found
	}
	for end := len(path) - 1; end > 0; end-- {
		parent := path[:end].String()
		if len(matching(func(c claims) bool { return c.above[parent] })) > 0 {
			break
		}
		if found := matching(func(c claims) bool { return c.exact[parent] }); len(found) > 0 && (moved || path[end].Kind == objpath.Index) {
			return found
		}
	}
	return nil
}

// Merge returns the entries to write once the content is in place. original is
// from before the migrator's writes, translated is what Translate made of it, and
// current is what the object has now, with whatever others have written meanwhile.
func (t *Translator) Merge(original, translated, current Entries, chosen func(apiVersion string) bool, object *jsontree.Node) Entries {
	if len(current) == 0 {
		current = translated // the API server wipes entries that it fails to update
	}
	var out Entries
	for _, e := range current {
		switch {
		case isMigrator(e):
		case chosen(e.APIVersion):
			e.APIVersion = t.apiVersion
			out = out.with(e, present(e.set, object))
		default:
			out = out.with(e, e.set)
		}
	}
	held := current.owned(isMigrator)
	for _, e := range translated {
		if e.APIVersion != t.apiVersion || isMigrator(e) {
			continue
		}
		had := original.owned(func(o Entry) bool { o.APIVersion = e.APIVersion; return e.same(o) })
		gained := e.set.Difference(had)
		gained = gained.Difference(overwritten(gained, e, translated, current))
		out = out.with(e, present(e.set.Intersection(held).Union(gained), object))
	}
	return out
}

// overwritten returns the members of set that another manager has come to own by a later write.
func overwritten(set *fieldpath.Set, e Entry, translated, current Entries) *fieldpath.Set {
	out := fieldpath.NewSet()
	for _, other := range current {
		if other.APIVersion == e.APIVersion && isOther(other) && !e.same(other) {
			out = out.Union(set.Intersection(other.set).Difference(translated.owned(other.same)))
		}
	}
	return out
}
