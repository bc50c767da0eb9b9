package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Lost returns those of Dropped that a user would miss. A step that builds a list or a map anew
// drops the old one, and loses only the values that the new one lacks.
func (r *Result) Lost() []Drop { return r.LostOf(r.Dropped()) }

// LostOf is Lost for a caller who has the result of Dropped already.
func (r *Result) LostOf(drops []Drop) []Drop {
	// surplus is how many more of a value the input has than the output, at any position of its lists.
	surplus, counted := map[string]int{}, map[string]bool{}
	for _, drop := range drops {
		root := drop.Path.OutsideLists()
		if name := root.String(); !counted[name] {
			counted[name] = true
			eachLeaf(root, r.input.Find(root), func(leaf string) { surplus[leaf]++ })
			eachLeaf(root, r.output.Find(root), func(leaf string) { surplus[leaf]-- })
		}
	}
	return slices.DeleteFunc(slices.Clone(drops), func(drop Drop) bool {
		isKept := true
		eachLeaf(drop.Path, r.input.Find(drop.Path), func(leaf string) { isKept = isKept && surplus[leaf] <= 0 })
		return isKept
	})
}

// eachLeaf names the values that hold no others, by pattern and JSON. n may be nil.
func eachLeaf(at objpath.Path, n *jsontree.Node, visit func(leaf string)) {
	for path, leaf := range n.Leaves(at) {
		visit(string(leaf.AppendCanonical([]byte(path.Pattern().String() + "="))))
	}
}
