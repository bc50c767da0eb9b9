package coverage

import (
	"math"
	"reflect"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// compareLimits finds the gaps between what one field allows before and after.
func (c *comparison) compareLimits(p objpath.Path, fate Fate, old, next *structuralschema.Structural) {
	before, after := crd.Limits(old), crd.Limits(next)
	add := func(kind GapKind, value any, certain bool) {
		c.gaps = append(c.gaps, Gap{Kind: kind, From: p, To: fate.Path, Witness: p, Value: value, Certain: certain})
	}
	plain := !fate.Computed && !fate.Reshaped
	for _, value := range before.Enum {
		mapped := fate.mapped(value.Object)
		fits := len(after.Enum) == 0 || slices.ContainsFunc(after.Enum, func(e structuralschema.JSON) bool { return reflect.DeepEqual(e.Object, mapped) })
		if value.Object != nil && (!fits || !plain || fate.Conditional && len(fate.Maps) > 0) {
			add(EnumValue, value.Object, plain && !fits && !fate.Conditional)
		}
	}
	if plain && (lowered(before.MaxItems, after.MaxItems) || lowered(before.MaxProperties, after.MaxProperties)) {
		add(Smaller, nil, true)
	}
	for _, value := range justOutside(old.Type, before, after) {
		add(Narrowed, value, false)
	}
	if !sameShape(old, next, before, after) {
		add(Narrowed, nil, false)
	}
}

func sameShape(old, next *structuralschema.Structural, before, after structuralschema.ValueValidation) bool {
	return old.Type == next.Type && old.XIntOrString == next.XIntOrString && old.Nullable == next.Nullable &&
		reflect.DeepEqual(before, after) && reflect.DeepEqual(old.XValidations, next.XValidations) &&
		reflect.DeepEqual(old.XListType, next.XListType) && slices.Equal(old.XListMapKeys, next.XListMapKeys)
}

// longestWitness keeps a limit such as a megabyte from becoming a string.
const longestWitness = 5000

// justOutside returns values that lie just past the bounds that have tightened.
func justOutside(kind string, before, after structuralschema.ValueValidation) []any {
	var values []any
	switch kind {
	case "string":
		if lowered(before.MaxLength, after.MaxLength) && *after.MaxLength >= 0 && *after.MaxLength < longestWitness {
			values = append(values, strings.Repeat("a", int(*after.MaxLength)+1))
		}
		if raised(before.MinLength, after.MinLength) && *after.MinLength > 0 && *after.MinLength < longestWitness {
			values = append(values, strings.Repeat("a", int(*after.MinLength)-1))
		}
	case "integer", "number":
		if lowered(before.Maximum, after.Maximum) {
			values = append(values, int64(math.Floor(*after.Maximum))+1)
		}
		if raised(before.Minimum, after.Minimum) {
			values = append(values, int64(math.Ceil(*after.Minimum))-1)
		}
	case "array":
		if raised(before.MinItems, after.MinItems) {
			values = append(values, []any{})
		}
	}
	return values
}

func lowered[T int64 | float64](before, after *T) bool {
	return after != nil && (before == nil || *after < *before)
}

func raised[T int64 | float64](before, after *T) bool {
	return after != nil && (before == nil || *after > *before)
}
