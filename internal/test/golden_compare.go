package test

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/phrase"
)

// comparable returns objects without what may differ: zero values if those are ignored, and the fields at which Differs is accepted.
func (g *goldenRun) comparable(objects []*jsontree.Node) (all []*jsontree.Node) {
	for _, object := range objects {
		if object = object.Clone(); g.ignoreZero {
			object = object.WithoutZeros()
		}
		for _, m := range g.set.All() {
			for _, a := range m.Accept {
				if a.Code == "Differs" && m.GroupKind == typeOf(object).GroupKind() && len(a.Path) > 0 {
					deleteAll(object, a.Path)
				}
			}
		}
		all = append(all, object)
	}
	return all
}

// deleteAll also deletes the parents that this empties.
func deleteAll(n *jsontree.Node, pattern objpath.Path) {
	members := n.Members()
	for i, m := range members {
		if !(objpath.Path{n.Segment(i)}).Under(pattern[:1]) {
			continue
		}
		size := m.Value.Len()
		if len(pattern) > 1 {
			deleteAll(m.Value, pattern[1:])
		}
		if len(pattern) == 1 || size > 0 && m.Value.Len() == 0 && n.Is(jsontree.Object) {
			members[i].Value = nil
		}
	}
	if n.IsContainer() {
		n.SetMembers(slices.DeleteFunc(members, func(m jsontree.Member) bool { return m.Value == nil }))
	}
}

// canonical returns objects in an order, and with keys in an order, that does not depend on how they were written.
func canonical(objects []*jsontree.Node) []*jsontree.Node {
	sorted := make([]*jsontree.Node, len(objects))
	for i, object := range objects {
		sorted[i] = parse(object.AppendCanonical(nil))
	}
	slices.SortStableFunc(sorted, func(a, b *jsontree.Node) int { return strings.Compare(engine.Describe(a), engine.Describe(b)) })
	return sorted
}

// withoutSecrets hides the data of the Secrets among objects, in place.
func withoutSecrets(objects []*jsontree.Node) []*jsontree.Node {
	for _, object := range objects {
		if typeOf(object).GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
			continue
		}
		for _, data := range []*jsontree.Node{object.Get("data"), object.Get("stringData"), object.Get("metadata", "annotations")} {
			for _, m := range data.Members() {
				*m.Value = *jsontree.NewString("(hidden)")
			}
		}
	}
	return objects
}

func firstDifference(want, got []*jsontree.Node) string {
	if len(want) != len(got) {
		return fmt.Sprintf(": it has %s, not %d", phrase.Count(len(got), "object"), len(want))
	}
	for i := range want {
		if changes := jsontree.Diff(want[i], got[i]); len(changes) > 0 {
			return fmt.Sprintf(", first at %s of %s", changes[0].Path, engine.Describe(want[i]))
		}
	}
	return ""
}
