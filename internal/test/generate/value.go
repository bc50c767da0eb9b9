package generate

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// A place is a position in the object being built, with all that bears on its value.
type place struct {
	// schema is nil where unknown fields are kept.
	schema *structuralschema.Structural
	// outer is the enclosing place that has a schema with properties.
	outer  *place
	hints  *hintTree
	want   *want
	sample any
	root   bool
	// inside counts the levels below a hinted field, from 1; it is 0 elsewhere.
	inside int
}

func (p place) child(schema *structuralschema.Structural, hints *hintTree) place {
	c := place{schema: schema, hints: hints, outer: p.outer}
	if p.schema != nil && len(p.schema.Properties) > 0 {
		c.outer = &p
	}
	if hints != nil && hints.named {
		c.inside = 1
	} else if p.inside > 0 {
		c.inside = p.inside + 1
	}
	return c
}

// borrow guesses the schema of a field that has none. A recursive type is
// written as an object whose children keep unknown fields, so the nearest
// enclosing property of the same name is most likely what is meant.
func (p place) borrow(name string) *structuralschema.Structural {
	for outer := p.outer; outer != nil && !outer.root; outer = outer.outer {
		if property, ok := outer.schema.Properties[name]; ok {
			return &property
		}
	}
	return nil
}

func (b *builder) value(p place) any {
	if p.want != nil && len(p.want.path) == 0 && p.want.value != nil {
		return runtime.DeepCopyJSONValue(p.want.value)
	}
	if p.hints != nil && len(p.hints.only) > 0 {
		return runtime.DeepCopyJSONValue(pick(b, p.hints.only))
	}
	if p.schema != nil && p.schema.Nullable && p.want == nil && b.chance(0.05) {
		return nil
	}
	limits := crd.Limits(p.schema)
	kind := b.kind(p)
	if len(limits.Enum) > 0 && (kind == "object" || kind == "array") {
		return runtime.DeepCopyJSONValue(pick(b, limits.Enum).Object)
	}
	switch kind {
	case "object":
		return b.object(p)
	case "array":
		return b.list(p, limits)
	}
	return b.scalar(p, kind, limits)
}

// kind returns the JSON type to make at p, choosing one where the schema leaves it open.
func (b *builder) kind(p place) string {
	if p.schema != nil && p.schema.Type != "" {
		return p.schema.Type
	}
	if p.schema != nil && p.schema.XIntOrString {
		return pick(b, []string{"integer", "string"})
	}
	next, onward := p.want.next()
	switch {
	case p.schema != nil && len(p.schema.Properties) > 0, onward && next.Kind == objpath.Field, p.hints != nil && len(p.hints.fields) > 0:
		return "object"
	case onward, p.hints.element() != nil:
		return "array"
	case p.sample != nil:
		return kindOf(p.sample)
	case p.hints != nil && len(p.hints.values) > 0:
		return kindOf(pick(b, p.hints.values))
	case p.schema != nil:
		return "object"
	}
	return pick(b, []string{"string", "string", "integer", "boolean"})
}

func kindOf(v any) string {
	switch v.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case int64:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "string"
}

// clamp brings a size within optional bounds.
func clamp(n int, lower, upper *int64) int {
	if upper != nil {
		n = min(n, int(*upper))
	}
	if lower != nil {
		n = max(n, int(min(*lower, maxSize)))
	}
	return n
}

// maxSize keeps a schema that demands a huge string or list from exhausting memory; its objects come out invalid.
const maxSize = 10_000
