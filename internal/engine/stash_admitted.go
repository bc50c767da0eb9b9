package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Between two conversions the API server prunes and defaults an object. That is no edit, and
// must not cost what is stashed. Outlines see to most of it; the rest, here, takes the schemas.

// afterPruning returns the entries for output as it will come back, without the fields that
// its schema has no place for.
func (c *conversion) afterPruning(h Hop, input, output *jsontree.Node, entries []entry) []entry {
	if c.schemas == nil || len(h.later()) > 0 {
		return entries
	}
	pruned := c.schemas.Pruned(h.GroupKind.WithVersion(h.Target()), output)
	if jsontree.Equal(pruned, output) {
		return entries
	}
	back, err := c.back(h, pruned)
	if err != nil {
		return entries
	}
	return c.difference(h, input, back)
}

// alongDespiteDefaults is along, with a second try if a default may be in the way of a stashed value.
func (c *conversion) alongDespiteDefaults(hops []Hop, object *jsontree.Node) (*jsontree.Node, error) {
	if c.schemas == nil || object.Find(stashPath) == nil {
		return c.along(hops, object)
	}
	first, err := c.along(hops, object.Clone())
	if err != nil || c.stats.Outdated == 0 {
		return first, err
	}
	gvk := hops[0].GroupKind.WithVersion(hops[0].Source())
	bare, retry := c.schemas.WithoutDefaults(gvk, object), conversion{mode: c.mode, stashing: true, schemas: c.schemas}
	second, err := retry.along(hops, bare.Clone())
	if err != nil || retry.stats.Outdated >= c.stats.Outdated {
		return first, nil
	}
	addMissing(second, first)
	check := conversion{mode: c.mode, stashing: true, schemas: c.schemas}
	back, err := check.along(reversed(hops), second.Clone())
	if err != nil || !sameButStash(bare, c.schemas.WithoutDefaults(gvk, back)) {
		return first, nil
	}
	c.stats = retry.stats
	return second, nil
}

func reversed(hops []Hop) (back []Hop) {
	for _, h := range slices.Backward(hops) {
		back = append(back, h.reverse())
	}
	return back
}

func sameButStash(a, b *jsontree.Node) bool {
	a, b = a.Clone(), b.Clone()
	takeStash(a)
	takeStash(b)
	return jsontree.Equal(a, b)
}

// addMissing gives n the fields that only other has.
func addMissing(n, other *jsontree.Node) {
	for _, d := range jsontree.Diff(n, other) {
		if d.Old == nil && !slices.Equal(d.Path, stashPath) {
			addField(n, d.Path, d.New)
		}
	}
}

// addField sets a field that is absent, if its parent is there.
func addField(n *jsontree.Node, path objpath.Path, value *jsontree.Node) {
	last := len(path) - 1
	if parent := n.Find(path[:last]); parent.Is(jsontree.Object) && parent.Get(path[last].Name) == nil {
		parent.Set(path[last].Name, value.Clone())
	}
}
