package generate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// repairRounds bounds the validations spent on one object.
const repairRounds = 6

// repair makes obj valid by cutting out what validation objects to, and reports whether that worked.
func (b *builder) repair(s *crd.Schema, obj map[string]any) bool {
	for range repairRounds {
		errs := schemacheck.Judge(s, obj, schemacheck.Update).Errors
		if len(errs) == 0 {
			return true
		}
		// Later indexes first, so that one cut does not shift the place of the next.
		for _, err := range slices.Backward(errs) {
			b.cut(obj, err)
		}
	}
	return false
}

// cut removes the value that err names, or the nearest one around it. A rule
// on an object is often met by dropping one field, so that is tried as well.
func (b *builder) cut(obj map[string]any, err *field.Error) {
	var current any = obj
	// The root, and its spec, stay.
	remove := func() { b.dropField(obj, "apiVersion", "kind", "metadata", "spec") }
	replace := func(any) {}
	for rest := err.Field; rest != ""; {
		switch parent := current.(type) {
		case map[string]any:
			key, after, ok := leadingKey(parent, rest)
			if !ok {
				remove()
				return
			}
			current, rest = parent[key], after
			remove, replace = func() { delete(parent, key) }, func(v any) { parent[key] = v }
			if spec, ok := current.(map[string]any); ok && err.Field == "spec"+after {
				remove = func() { b.dropField(spec) }
			}
		case []any:
			digits, after, _ := strings.Cut(strings.TrimPrefix(rest, "["), "]")
			i, notIndex := strconv.Atoi(digits)
			if notIndex != nil || i < 0 || i >= len(parent) {
				return
			}
			store := replace
			current, rest = parent[i], after
			remove, replace = func() { store(slices.Delete(parent, i, i+1)) }, func(v any) { parent[i] = v }
		default:
			rest = ""
		}
	}
	if fields, ok := current.(map[string]any); ok && err.Field != "" && len(fields) > 0 && b.chance(0.6) {
		b.dropField(fields, "apiVersion", "kind", "metadata", "spec")
		return
	}
	remove()
}

func (b *builder) dropField(obj map[string]any, except ...string) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(obj)), func(name string) bool { return slices.Contains(except, name) })
	if len(names) > 0 {
		delete(obj, pick(b, names))
	}
}

// leadingKey finds the longest key of obj with which a validation path starts.
// Such paths write a map's key as .key or [key], and escape nothing.
func leadingKey(obj map[string]any, path string) (key, rest string, found bool) {
	for candidate := range obj {
		for _, form := range []string{candidate, "." + candidate, "[" + candidate + "]"} {
			after, ok := strings.CutPrefix(path, form)
			if ok && (after == "" || after[0] == '.' || after[0] == '[') && (!found || len(candidate) > len(key)) {
				key, rest, found = candidate, after, true
			}
		}
	}
	return key, rest, found
}
