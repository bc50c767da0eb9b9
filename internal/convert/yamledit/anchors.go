package yamledit

import (
	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// An alias stays wherever its anchor, as written so far, holds the value that
// is wanted. Elsewhere the value is written out.

// alias returns the alias that t can still be written as, or "".
func (r *renderer) alias(t *target) string {
	if t.from == nil || t.from.value.alias == nil || !r.holds(t.from.value.Value, t.value) {
		return ""
	}
	return "*" + t.from.value.Value
}

func (r *renderer) holds(anchor string, value *jsontree.Node) bool {
	current := r.anchors[anchor]
	return current != nil && (current == value || jsontree.Equal(current, value))
}

// anchor returns the anchor that t keeps, with a space before it, or "".
func (r *renderer) anchor(t *target) string {
	it := t.own()
	if it == nil || it.value.Anchor == "" {
		return ""
	}
	r.anchors[it.value.Anchor] = t.value
	return " &" + it.value.Anchor
}

// unchanged reports whether the old text of t can be copied whole. If so, its anchors are now defined.
func (r *renderer) unchanged(t *target) bool {
	it := t.own()
	if it == nil || t.rescuing || !jsontree.Equal(it.value.value, t.value) || !r.aliasesHold(it.value) {
		return false
	}
	r.define(it.value)
	return true
}

// walk visits n and all in it, in the order of the text.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, it := range n.items {
		if it.key != nil {
			it.key.walk(visit)
		}
		it.value.walk(visit)
	}
}

// aliasesHold reports whether the aliases in n, written next, would mean what they did.
func (r *renderer) aliasesHold(n *node) bool {
	ok := true
	n.walk(func(inner *node) {
		if a := inner.alias; a != nil && (a.start < n.start || a.start >= n.end) {
			ok = ok && r.holds(inner.Value, a.value)
		}
	})
	return ok
}

func (r *renderer) define(n *node) {
	n.walk(func(inner *node) {
		if inner.Anchor != "" {
			r.anchors[inner.Anchor] = inner.value
		}
	})
}

// merges returns the fields that the merge keys of n would now bring, and the
// index of the last such key or -1. They cannot stay if they bring a field that
// t lacks, since nothing takes a merged field away.
func (r *renderer) merges(t *target, n *node) (fields map[string]*jsontree.Node, last int, keep bool) {
	fields, last, keep = map[string]*jsontree.Node{}, -1, true
	for _, it := range n.items {
		if !it.isMerge() {
			continue
		}
		last = it.index
		sources := []*item{it}
		if it.value.Kind == yaml.SequenceNode {
			sources = it.value.items
		}
		for i := len(sources) - 1; i >= 0; i-- {
			source := sources[i].value
			value := source.value
			if source.alias != nil {
				value = r.anchors[source.Value]
			}
			// An anchor inside n is not written yet, so its value is not known.
			if !value.Is(jsontree.Object) || source.alias == nil && !r.aliasesHold(source) ||
				source.alias != nil && n.start <= source.alias.start && source.alias.start < n.end {
				keep = false
				continue
			}
			for _, member := range value.Members() {
				fields[member.Key] = member.Value
				keep = keep && t.value.Get(member.Key) != nil
			}
		}
	}
	if !keep {
		return nil, last, false
	}
	return fields, last, true
}
