package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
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
	// overtaken and later are those of hop.
	overtaken, later []Hop

	accepted     []entry
	output, back *jsontree.Node
}

// restore returns plain with what may come back, and that converted back, if known.
func (c *conversion) restore(h Hop, input, plain *jsontree.Node, stashed []entry) (output, back *jsontree.Node) {
	total := len(stashed)
	r := restorer{conversion: c, hop: h, input: input, plain: plain, output: plain, overtaken: h.overtaken(), later: h.later()}
	hasTodaysPaths := len(r.overtaken)+len(r.later) == 0
	stashed = slices.DeleteFunc(stashed, func(e entry) bool {
		path := pattern(e.path)
		return !writable(path) || hasTodaysPaths && !r.allows(path, e.value)
	})
	candidate, fitted := patch(plain, stashed)
	if len(fitted) > 0 && !r.accept(candidate, fitted) {
		r.search(fitted)
	}
	c.stats.Outdated += max(0, total-len(r.accepted))
	return r.output, r.back
}

// later returns the hops from the shape that h leads to, to today's shape of that version.
func (h Hop) later() []Hop { return h.kind.within(nil, h.target(), len(h.kind.Migrations)) }

// overtaken returns the later Migrations whose shape a hop across versions has been rewritten
// for. What was stashed before that has the earlier names.
func (h Hop) overtaken() []Hop {
	if h.Within() {
		return nil
	}
	return h.kind.within(nil, Shape{h.Target(), h.index}, h.target().Age)
}

func (r *restorer) allows(path objpath.Path, value *jsontree.Node) bool {
	return r.schemas == nil || value == nil || r.schemas.Allows(r.hop.GroupKind.WithVersion(r.hop.Target()), path, value.Bytes())
}

// bringsInvalid reports whether a candidate, in today's shape, adds a value that the schema does not allow.
func (r *restorer) bringsInvalid(candidate *jsontree.Node) bool {
	if r.schemas == nil || len(r.overtaken)+len(r.later) == 0 {
		return false
	}
	with, without := candidate.Clone(), r.plain.Clone()
	if r.runAll(r.later, with) != nil || r.runAll(r.later, without) != nil {
		return true
	}
	return slices.ContainsFunc(jsontree.Diff(without, with), func(d jsontree.Change) bool { return !r.allows(d.Path.Pattern(), d.New) })
}

func (r *restorer) runAll(hops []Hop, object *jsontree.Node) error {
	for _, h := range hops {
		if err := r.steps(h, object, served, nil); err != nil {
			return err
		}
	}
	return nil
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
	if r.runAll(r.overtaken, candidate) != nil || r.bringsInvalid(candidate) {
		return false
	}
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
