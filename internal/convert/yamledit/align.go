package yamledit

import (
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// align pairs the elements of two lists that no move accounts for: equal ones,
// then those of one name, then the rest in order if as many are left of each.
func (m *matcher) align(t *target) []origin {
	var free []origin
	for i := range t.from.value.resolved().items {
		o := t.child(objpath.At(i))
		if to, departs := m.departures[o.fromPath]; !departs || strings.HasPrefix(to, childPath(t.path, objpath.At(i))+"/") {
			free = append(free, o)
		}
	}
	var open []int
	for i, child := range t.children {
		if _, arrives := m.arrivals[child.path]; !arrives {
			open = append(open, i)
		}
	}
	origins := make([]origin, len(t.children))
	pair := func(identity func(*jsontree.Node) string) {
		queues := map[string][]int{}
		for i, o := range free {
			id := identity(o.from.value.value)
			queues[id] = append(queues[id], i)
		}
		open = slices.DeleteFunc(open, func(i int) bool {
			id := identity(t.children[i].value)
			queue := queues[id]
			if id == "" || len(queue) == 0 {
				return false
			}
			origins[i], free[queue[0]], queues[id] = free[queue[0]], origin{}, queue[1:]
			return true
		})
		free = slices.DeleteFunc(free, func(o origin) bool { return o.from == nil })
	}
	// A list that no element joined or left has most likely kept its order, and
	// an element that now equals its old neighbour is still itself.
	if len(open) != len(free) || sameElements(t, open, free) {
		pair(canonical)
	}
	pair(func(n *jsontree.Node) string { return canonical(n.Get("name")) })
	if len(open) == len(free) {
		pair(func(*jsontree.Node) string { return "next" })
	}
	return origins
}

func sameElements(t *target, open []int, free []origin) bool {
	counts := map[string]int{}
	for i, o := range free {
		counts[canonical(o.from.value.value)]++
		counts[canonical(t.children[open[i]].value)]--
	}
	for _, count := range counts {
		if count != 0 {
			return false
		}
	}
	return true
}

func canonical(n *jsontree.Node) string {
	if n == nil {
		return ""
	}
	return string(n.AppendCanonical(nil))
}
