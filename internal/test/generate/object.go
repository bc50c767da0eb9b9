package generate

import (
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// mapKeys include a dot and a slash, which trip code that joins paths as text.
var mapKeys = []string{"a", "b", "app", "example.com/key"}

func (b *builder) object(p place) map[string]any {
	obj := map[string]any{}
	s := p.schema
	if s == nil {
		s = &structuralschema.Structural{Extensions: structuralschema.Extensions{XPreserveUnknownFields: true}}
	}
	limits := crd.Limits(s)
	required, excluded := b.chooseBranch(limits)
	resource := p.root || s.XEmbeddedResource

	names := slices.Sorted(maps.Keys(s.Properties))
	open := s.AdditionalProperties != nil || s.XPreserveUnknownFields
	if open {
		names = append(names, b.openKeys(p, s, required)...)
	}
	// In random order, so that the budgets do not always go to the same fields.
	b.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })

	var skipped []string
	for _, name := range names {
		if resource && (name == "apiVersion" || name == "kind" || name == "metadata") {
			continue
		}
		_, declared := s.Properties[name]
		child := b.member(p, s, name)
		switch {
		// Schemas rarely require spec, though every real object has one.
		case slices.Contains(required, name), child.want != nil, p.root && name == "spec":
		case slices.Contains(excluded, name):
			continue
		case limits.MaxProperties != nil && int64(len(obj)) >= *limits.MaxProperties, !b.fills(p, child, declared, len(names)):
			skipped = append(skipped, name)
			continue
		}
		obj[name] = b.value(child)
	}
	for i := 0; len(obj) < clamp(0, limits.MinProperties, nil) && (open || i < len(skipped)); i++ {
		name := fmt.Sprintf("key%d", i)
		if i < len(skipped) {
			name = skipped[i]
		}
		obj[name] = b.value(b.member(p, s, name))
	}
	if s.XEmbeddedResource && !p.root {
		obj["apiVersion"], obj["kind"], obj["metadata"] = "v1", "ConfigMap", map[string]any{"name": "embedded"}
		for _, name := range []string{"apiVersion", "kind"} {
			if property, ok := s.Properties[name]; ok && len(crd.Limits(&property).Enum) > 0 {
				obj[name] = b.value(p.child(&property, nil))
			}
		}
	}
	return obj
}

// member returns the place of the field name in the object at p, whose schema is s.
func (b *builder) member(p place, s *structuralschema.Structural, name string) place {
	var schema *structuralschema.Structural
	if property, ok := s.Properties[name]; ok {
		schema = &property
	} else if s.AdditionalProperties != nil {
		schema = s.AdditionalProperties.Structural
	} else {
		schema = p.borrow(name)
	}
	child := p.child(schema, p.hints.field(name))
	if next, ok := p.want.next(); ok && (next.Kind != objpath.Field || next.Name == name) {
		child.want = p.want.rest()
	}
	if sample, ok := p.sample.(map[string]any); ok {
		child.sample = sample[name]
	}
	return child
}

// fills decides whether an optional field, one of siblings, gets a value.
func (b *builder) fills(parent, child place, declared bool, siblings int) bool {
	if parent.sample != nil && b.chance(b.fidelity) {
		return child.sample != nil
	}
	if child.hints != nil {
		b.hinted--
		return b.hinted > 0 && b.chance(b.density)
	}
	expected := 1.0
	if parent.inside > 0 {
		expected = 4 / float64(parent.inside)
	}
	if b.spare <= 0 || declared && !b.chance(min(0.6, expected/float64(siblings))) {
		return false
	}
	b.spare--
	return true
}

// openKeys returns the keys to consider, beside the properties, for an object that takes any.
func (b *builder) openKeys(p place, s *structuralschema.Structural, required []string) []string {
	keys := slices.Clone(required)
	if p.hints != nil {
		keys = slices.AppendSeq(keys, maps.Keys(p.hints.fields))
	}
	if sample, ok := p.sample.(map[string]any); ok {
		keys = slices.AppendSeq(keys, maps.Keys(sample))
	}
	arbitrary := b.rand.IntN(3)
	if len(s.Properties) > 0 {
		// Unknown fields beside known ones are allowed, but nobody's data.
		arbitrary = 0
	}
	if next, ok := p.want.next(); ok && next.Kind == objpath.Field {
		keys = append(keys, next.Name)
	} else if ok {
		arbitrary = 1
	}
	for range arbitrary {
		keys = append(keys, pick(b, mapKeys))
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		_, declared := s.Properties[key]
		return declared
	})
}

// chooseBranch settles oneOf, anyOf and not, where they say which fields go together.
func (b *builder) chooseBranch(limits structuralschema.ValueValidation) (required, excluded []string) {
	required = limits.Required
	if len(limits.AnyOf) > 0 {
		required = slices.Concat(required, pick(b, limits.AnyOf).Required)
	}
	if len(limits.OneOf) > 0 {
		required = slices.Concat(required, pick(b, limits.OneOf).Required)
		for _, branch := range limits.OneOf {
			excluded = append(excluded, branch.Required...)
		}
	}
	if limits.Not != nil && len(limits.Not.Required) > 0 {
		excluded = append(excluded, pick(b, limits.Not.Required))
	}
	return required, excluded
}

// metadata returns the labels and annotations of the object at root.
func (b *builder) metadata(root place) map[string]any {
	text := func(pattern string) structuralschema.Structural {
		return structuralschema.Structural{
			Generic: structuralschema.Generic{Type: "object"},
			AdditionalProperties: &structuralschema.StructuralOrBool{Structural: &structuralschema.Structural{
				Generic:         structuralschema.Generic{Type: "string"},
				ValueValidation: &structuralschema.ValueValidation{Pattern: pattern},
			}},
		}
	}
	holder := &structuralschema.Structural{Properties: map[string]structuralschema.Structural{
		"metadata": {Properties: map[string]structuralschema.Structural{
			"labels": text(`^[a-zA-Z0-9]([-a-zA-Z0-9]{0,8}[a-zA-Z0-9])?$`), "annotations": text(""),
		}},
	}}
	meta := b.object(b.member(root, holder, "metadata"))
	// The API server stores no empty map of labels or annotations.
	maps.DeleteFunc(meta, func(_ string, v any) bool {
		entries, _ := v.(map[string]any)
		return len(entries) == 0
	})
	return meta
}
