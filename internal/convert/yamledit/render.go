package yamledit

import (
	"cmp"
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// renderer writes one document from top to bottom.
type renderer struct {
	*source
	// anchors holds what each anchor stands for in the text written so far.
	anchors map[string]*jsontree.Node
	// written holds the comments that have been copied, by their start.
	written map[int]bool
	// pending holds comments with no line of their own in flow style. They go above the collection.
	pending []string
}

func newRenderer(s *source) *renderer {
	return &renderer{source: s, anchors: map[string]*jsontree.Node{}, written: map[int]bool{}}
}

func (r *renderer) root(root *item, t *target) string {
	var text, indent string
	switch {
	case !root.value.isBlock():
		text = r.inline(t, "", true)
	case len(t.children) == 0:
		text = r.inline(t, "", true) + r.style.eol
	default:
		indent = root.value.items[0].indent
		text = r.blockItems(t, indent)
	}
	return r.commentLines(append(t.rescued, r.pending...), indent) + text
}

// copy returns old text, and notes that its comments are safe.
func (r *renderer) copy(start, end int) string {
	if start == end {
		return ""
	}
	for _, comment := range r.commentsIn(start, end) {
		r.written[comment.start] = true
	}
	return r.text[start:end] + r.guards[end]
}

// layout returns the collection whose text t edits, or nil if t is written anew.
func (t *target) layout() *node {
	if it := t.own(); it != nil && len(it.value.items) > 0 && it.value.value.Kind() == t.value.Kind() {
		return it.value
	}
	return nil
}

// entry is one item to write: a target, or an old item that gives the value
// nothing of its own (a merge key, or a key that a later one repeats).
type entry struct {
	target *target
	kept   *item
	// slot is the index of the old item at whose position it goes.
	slot int
}

// entries returns what to write for the children of t, in order. Fields stay in
// their old order, and a new one goes where its content came from, or last.
func (r *renderer) entries(t *target, n *node) []entry {
	var entries []entry
	if n == nil {
		for _, child := range t.children {
			entries = append(entries, entry{target: child})
		}
		return entries
	}
	if t.value.Is(jsontree.Array) {
		for _, child := range t.children {
			entries = append(entries, entry{target: child, slot: child.slotIn(n, -1)})
		}
		return entries
	}
	merged, lastMerge, keepMerges := r.merges(t, n)
	repeated := map[string]int{}
	for _, it := range n.items {
		keep := keepMerges
		if !it.isMerge() {
			keep = n.fields[it.name] != it && t.value.Get(it.name) != nil && r.aliasesHold(it.value)
		}
		if keep {
			entries, repeated[it.name] = append(entries, entry{kept: it, slot: it.index}), it.index
		}
	}
	for _, child := range t.children {
		slot := child.slotIn(n, len(n.items))
		inherited, isMerged := merged[child.name]
		switch {
		case isMerged && child.place == nil && jsontree.Equal(inherited, child.value):
			r.pending = append(r.pending, child.rescued...)
			continue
		case lastMerge >= 0 && slot == len(n.items) && child.borrowed:
			slot = lastMerge
		case isMerged:
			slot = max(slot, lastMerge) // to kubectl, a merge overrides what stands before it
		}
		entries = append(entries, entry{target: child, slot: max(slot, repeated[child.name])})
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.rank(n), b.rank(n)))
	})
	return entries
}

// rank puts the item that had a slot before those that join it.
func (e entry) rank(n *node) int {
	if e.kept != nil || e.target.place != nil && e.target.place.parent == n && e.target.place.index == e.slot {
		return 0
	}
	return 1
}

// slotIn returns the index of the item of n that t, or the first thing in it, came from.
func (t *target) slotIn(n *node, otherwise int) int {
	for _, it := range []*item{t.place, t.own()} {
		for ; it != nil; it = it.outer() {
			if it.parent == n {
				return it.index
			}
		}
	}
	slot := otherwise
	for _, child := range t.children {
		if found := child.slotIn(n, otherwise); found != otherwise && (slot == otherwise || found < slot) {
			slot = found
		}
	}
	return slot
}
