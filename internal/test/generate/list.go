package generate

import (
	"fmt"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

func (b *builder) list(p place, limits structuralschema.ValueValidation) []any {
	var items *structuralschema.Structural
	if p.schema != nil {
		items = p.schema.Items
	}
	size := pick(b, []int{0, 1, 1, 1, 1, 2, 2, 3})
	if b.hinted <= 0 || p.hints == nil && p.inside == 0 {
		size = min(size, 1)
	}
	sample, sampled := p.sample.([]any)
	if sampled && b.chance(b.fidelity) {
		size = len(sample)
	}
	_, onward := p.want.next()
	if onward {
		size = max(size, 1)
	}
	size = clamp(size, limits.MinItems, limits.MaxItems)

	list := make([]any, 0, size)
	seen := map[string]bool{}
	for tries := 0; len(list) < size && tries < 8*size; tries++ {
		child := p.child(items, p.hints.element())
		if onward && len(list) == 0 {
			child.want = p.want.rest()
		}
		if tries < len(sample) {
			child.sample = sample[tries]
		}
		element := b.value(child)
		if id, unique := identity(p.schema, element); unique {
			if seen[id] {
				continue
			}
			seen[id] = true
		}
		list = append(list, element)
	}
	return list
}

// identity returns what tells element from the others, if list allows no duplicates.
func identity(list *structuralschema.Structural, element any) (string, bool) {
	if list == nil || list.XListType == nil || *list.XListType == "atomic" {
		return "", false
	}
	fields, ok := element.(map[string]any)
	if !ok || len(list.XListMapKeys) == 0 || list.Items == nil {
		return fmt.Sprintf("%#v", element), true
	}
	keys := make([]any, len(list.XListMapKeys))
	for i, key := range list.XListMapKeys {
		if keys[i], ok = fields[key]; !ok {
			keys[i] = list.Items.Properties[key].Default.Object
		}
	}
	return fmt.Sprintf("%#v", keys), true
}
