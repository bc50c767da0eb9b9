package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/jsontree"
)

// maxTrials bounds the conversions spent on finding which entries an edit has
// outdated, as anyone who can edit an object can fill its stash.
const maxTrials = 400

// restorer decides which stashed values come back.
//
// The test is to convert the result back: it must not depart from the input
// anywhere that it would not without the stash. That lets an edit beat the stash,
// and it also holds the stash to the paths that the steps touch, because a value
// anywhere else would be carried back and show.
type restorer struct {
	*conversion
	hop          Hop
	input, plain *jsontree.Node
	plainBack    *jsontree.Node // computed on demand
	trials       int

	accepted     []entry
	output, back *jsontree.Node
}

// restore returns plain with what may come back, and that converted back, if known.
func (c *conversion) restore(h Hop, input, plain *jsontree.Node, stashed []entry) (output, back *jsontree.Node) {
	total := len(stashed)
	stashed = slices.DeleteFunc(stashed, func(e entry) bool {
		path := pattern(e.path)
		return !writable(path) || c.schemas != nil && e.value != nil &&
			!c.schemas.Allows(h.GroupKind.WithVersion(h.Target()), path, e.value.Bytes())
	})
	r := restorer{conversion: c, hop: h, input: input, plain: plain, output: plain}
	candidate, fitted := patch(plain, stashed)
	if len(fitted) > 0 && !r.accept(candidate, fitted) {
		r.search(fitted)
	}
	c.stats.Outdated += max(0, total-len(r.accepted))
	return r.output, r.back
}

// search accepts as many entries as it can from a group that fails as a whole.
// Neighbours may only work together, such as a value and the deletion of its
// stand-in. So a small group is first tried without each one of its entries, and a
// large one is cut where paths have the least in common.
func (r *restorer) search(group []entry) {
	if len(group) < 2 || r.trials >= maxTrials {
		return
	}
	if len(group) <= 8 {
		for i := range group {
			if r.try(slices.Concat(group[:i], group[i+1:])) {
				return
			}
		}
	}
	cut := len(group) / 2
	for i := max(1, len(group)/4); i <= len(group)*3/4; i++ {
		if sharedParts(group[i-1], group[i]) < sharedParts(group[cut-1], group[cut]) {
			cut = i
		}
	}
	for _, half := range [][]entry{group[:cut], group[cut:]} {
		if !r.try(half) {
			r.search(half)
		}
	}
}

func sharedParts(a, b entry) int {
	n := 0
	for n < len(a.path) && n < len(b.path) && a.path[n].field == b.path[n].field &&
		a.path[n].index == b.path[n].index && jsontree.Equal(a.path[n].key, b.path[n].key) {
		n++
	}
	return n
}

func (r *restorer) try(more []entry) bool {
	if r.trials++; r.trials > maxTrials {
		return false
	}
	return r.accept(patch(r.plain, slices.Concat(r.accepted, more)))
}

func (r *restorer) accept(candidate *jsontree.Node, entries []entry) bool {
	back, err := r.conversion.back(r.hop, candidate)
	if err != nil {
		return false
	}
	if !jsontree.Equal(r.input, back) {
		if r.plainBack == nil {
			if r.plainBack, err = r.conversion.back(r.hop, r.plain); err != nil {
				r.plainBack = r.input
			}
		}
		for _, change := range jsontree.Diff(r.input, back) {
			if !jsontree.Equal(change.New, r.plainBack.Find(change.Path)) {
				return false
			}
		}
	}
	r.accepted, r.output, r.back = entries, candidate, back
	return true
}
