package coverage

import (
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// GapKind says how a value that the old schema allows can fail the new one.
type GapKind int

// The kinds of Gap.
const (
	// Pruned: the new schema has no such field.
	Pruned GapKind = iota
	// EnumValue: the new enum lacks Value.
	EnumValue
	// Narrowed: the type, a bound or the required fields differ.
	Narrowed
	// Smaller: a list or map may hold fewer entries.
	Smaller
	// Undeclared: the field is kept only as an unknown one, among others that the new schema names.
	Undeclared
)

// A Gap is a place where an object of the old schema may not fit the new one after the steps.
type Gap struct {
	Kind GapKind
	// From is the path in the old schema, and To where the steps leave its value.
	From, To objpath.Path
	// Witness is From, or for a Pruned object a field below it. An object that has
	// a value there, Value unless that is nil, may show the gap.
	Witness objpath.Path
	Value   any
	// Certain is false where it takes an object to tell: CEL or Go has a say, or the gap is Narrowed.
	Certain bool
}

// Gaps compares every field of the old schema with where the steps leave it in the new one.
func (s Steps) Gaps(old, target *crd.Schema) []Gap {
	c := comparison{steps: s, target: target}
	for _, name := range slices.Sorted(maps.Keys(old.Structural().Properties)) {
		if name != "apiVersion" && name != "kind" && name != "metadata" {
			c.compare(objpath.Of(name), crd.Child(old.Structural(), objpath.Key(name)), true)
		}
	}
	return c.gaps
}

type comparison struct {
	steps  Steps
	target *crd.Schema
	gaps   []Gap
}

// compare reports whether all of the value at p is certainly pruned. With
// staying, it also looks at what happens if the steps' conditions do not hold.
func (c *comparison) compare(p objpath.Path, node *structuralschema.Structural, staying bool) (lost bool) {
	fate := c.steps.Trace(p)
	if staying && fate.Conditional && (fate.Removed || !slices.Equal(fate.Path, p)) {
		if !c.target.Keeps(p) {
			c.gaps = append(c.gaps, Gap{Kind: Pruned, From: p, To: p, Witness: firstLeaf(p, node)})
			staying = false
		}
	}
	if fate.Removed && !c.steps.movesFrom(p) {
		return false
	}
	first := len(c.gaps)
	next, kept := c.target.At(fate.Path)
	if next != nil && !fate.Removed {
		c.compareLimits(p, fate, node, next)
	}
	if kept && next == nil && !fate.Removed && !fate.Computed && !c.steps.movesFrom(p) {
		if parent, _ := c.target.At(fate.Path[:len(fate.Path)-1]); parent != nil && len(parent.Properties) > 0 && !parent.XEmbeddedResource {
			c.gaps = append(c.gaps, Gap{Kind: Undeclared, From: p, To: fate.Path, Witness: p, Certain: true})
		}
	}
	lost = !kept && !fate.Removed
	for _, segment := range segments(node) {
		lost = c.compare(p.Join(segment), crd.Child(node, segment), staying) && lost
	}
	if lost {
		c.gaps = append(c.gaps[:first], Gap{Kind: Pruned, From: p, To: fate.Path, Witness: firstLeaf(p, node), Certain: !fate.Computed})
	} else if kept && !fate.Removed && node.XPreserveUnknownFields {
		if !c.target.Keeps(fate.Path.Join(unknownField)) && len(node.Properties) == 0 {
			c.gaps = append(c.gaps, Gap{Kind: Narrowed, From: p, To: fate.Path, Witness: p.Join(unknownField)})
		}
	}
	return lost
}

var unknownField = objpath.Key("anything")

// movesFrom reports whether a step takes something out of the value at p, perhaps before it is removed.
func (s Steps) movesFrom(p objpath.Path) bool {
	for i, e := range s {
		if e.Input != engine.Takes {
			continue
		}
		if fate := s[:i].Trace(p); !fate.Removed && e.Path.Under(fate.Path) {
			return true
		}
	}
	return false
}

// segments returns the ways down from a schema node, in a fixed order.
func segments(node *structuralschema.Structural) []objpath.Segment {
	var all []objpath.Segment
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		all = append(all, objpath.Key(name))
	}
	if crd.Child(node, every) != nil {
		all = append(all, every)
	}
	return all
}

func firstLeaf(p objpath.Path, node *structuralschema.Structural) objpath.Path {
	for ways := segments(node); len(ways) > 0; ways = segments(node) {
		p, node = p.Join(ways[0]), crd.Child(node, ways[0])
	}
	return p
}

// mapped returns a scalar as the map steps leave it.
func (f Fate) mapped(value any) any {
	for _, e := range f.Maps {
		if to, ok := e.Table[fmt.Sprint(value)]; ok {
			value = to.Any()
		}
	}
	return value
}
