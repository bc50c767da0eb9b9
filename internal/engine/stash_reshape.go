package engine

import (
	"container/list"
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// reshaping is what a stash does to the members of one object or list, besides
// deleting those that it has tagged as gone.
type reshaping struct {
	insertions []entry
	order      *jsontree.Node
	repeats    []repetition
}

// repetition is an entry that repeats the key of an element.
type repetition struct {
	entry
	of *jsontree.Node
}

func (r *reshaping) apply(n *jsontree.Node) {
	// Another entry may have replaced n.
	if n.Is(jsontree.Array) && len(r.insertions) > 0 {
		insertElements(n, r.insertions)
	}
	if n.IsContainer() {
		dropGone(n)
	}
	if n.Is(jsontree.Array) && r.order != nil {
		reorder(n, r.order)
	}
	if n.Is(jsontree.Array) {
		insertRepeats(n, r.repeats)
	}
}

// insertRepeats puts each where it was, but never after the element that it repeats: the last one counts.
func insertRepeats(list *jsontree.Node, repeats []repetition) {
	for _, r := range repeats {
		if last := slices.IndexFunc(list.Members(), func(m jsontree.Member) bool { return m.Value == r.of }); last >= 0 {
			list.SetMembers(slices.Insert(list.Members(), min(r.repeat-1, last), jsontree.Member{Value: r.value.Clone()}))
		}
	}
}

// insertElements puts each element first, or after the one that it followed, or
// if that one is gone, last.
func insertElements(n *jsontree.Node, insertions []entry) {
	first := insertions[0].path
	names := keyNames(first[len(first)-1].key)
	elements, byKey := list.New(), make(map[string]*list.Element, n.Len())
	note := func(element *list.Element) {
		if key := keyOf(element.Value.(*jsontree.Node), names); key != nil {
			byKey[keyID(key)] = element
		}
	}
	for _, m := range n.Members() {
		note(elements.PushBack(m.Value))
	}
	for _, e := range insertions {
		if e.after == nil {
			note(elements.PushFront(e.value.Clone()))
		} else if previous := byKey[keyID(e.after)]; previous != nil {
			note(elements.InsertAfter(e.value.Clone(), previous))
		} else {
			note(elements.PushBack(e.value.Clone()))
		}
	}
	members := make([]jsontree.Member, 0, elements.Len())
	for element := elements.Front(); element != nil; element = element.Next() {
		members = append(members, jsontree.Member{Value: element.Value.(*jsontree.Node)})
	}
	n.SetMembers(members)
}

// reorder sorts a list as order says. Elements that it does not name come last.
func reorder(list, order *jsontree.Node) {
	names := keyNames(order.Members()[0].Value)
	wanted, _ := positions(order, names)
	rank := make(map[*jsontree.Node]int, list.Len())
	for _, m := range list.Members() {
		rank[m.Value] = order.Len()
		if key := keyOf(m.Value, names); key != nil {
			if i, ok := wanted[keyID(key)]; ok {
				rank[m.Value] = i
			}
		}
	}
	slices.SortStableFunc(list.Members(), func(a, b jsontree.Member) int { return rank[a.Value] - rank[b.Value] })
}
