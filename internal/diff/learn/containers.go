package learn

import (
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Evidence compares values element by element. So where a value goes into a list or a map, comes out of one,
// or changes from one to the other, steps for that come first. This file finds those.

// located is where one example has a value.
type located struct {
	root *jsontree.Node
	// path has indexes and keys. general has [*] for those, and elements holds where that is.
	path, general objpath.Path
	elements      []int
}

func locate(root *jsontree.Node, path objpath.Path, shape Shape) located {
	l := located{root: root, path: path.Join()}
	for i, segment := range path {
		if segment.Kind == objpath.Index || shape.IsMap(l.general) {
			segment, l.elements = every, append(l.elements, i)
		}
		l.general = l.general.Join(segment)
	}
	return l
}

// uniqueValues returns the values that an object has once, and that are long enough not to agree by chance.
func uniqueValues(object *jsontree.Node, shape Shape) map[string]located {
	found, count := map[string]located{}, map[string]int{}
	object.Walk(func(path objpath.Path, value *jsontree.Node) bool {
		if len(path) > 1 && !value.IsContainer() && !value.Is(jsontree.Bool) && !value.Is(jsontree.Null) && len(value.Text()) > 2 {
			found[value.Text()] = locate(object, path, shape)
			count[value.Text()]++
		}
		return len(path) == 0 || path[0].Name != "metadata"
	})
	maps.DeleteFunc(found, func(text string, _ located) bool { return count[text] > 1 })
	return found
}

// container returns the list or map of a value's last element, and the fields from that element to the value.
func (l located) container() (at, below objpath.Path, element objpath.Segment) {
	i := l.elements[len(l.elements)-1]
	return l.general[:i], l.general[i+1:], l.path[i]
}

// fieldWith returns the field of a value's last element that holds a text, or "".
func (l located) fieldWith(text string) string {
	for _, m := range l.root.Find(l.path[:l.elements[len(l.elements)-1]+1]).Members() {
		if m.Value.Is(jsontree.String) && m.Value.Text() == text {
			return m.Key
		}
	}
	return ""
}

// proposal is the steps that one value suggests for the old field at a path.
type proposal struct {
	at    objpath.Path
	steps []draft.Step
	// text tells it from other proposals for that field.
	text string
}

// Containers returns the steps that give the old values the lists and maps which the new ones are in. Each stays at its old path.
func Containers(examples Examples, old, next Shape) (steps []draft.Step) {
	// votes counts, by the field that a value is in, the values that speak for each proposal.
	votes, proposals, seen := map[[2]string]int{}, map[string]proposal{}, map[string]int{}
	compare := func(oldObject, newObject *jsontree.Node, isBackward bool) {
		landed := uniqueValues(newObject, next)
		for text, from := range uniqueValues(oldObject, old) {
			to, ok := landed[text]
			if !ok {
				continue
			}
			if p, counts := propose(from, to, isBackward); counts {
				seen[from.general.String()]++
				if p.steps != nil {
					key := p.at.String() + " " + p.text
					votes[[2]string{from.general.String(), key}]++
					proposals[key] = p
				}
			}
		}
	}
	for _, e := range examples.Forward {
		compare(e.In, e.Out, false)
	}
	for _, e := range examples.Backward {
		compare(e.Out, e.In, true)
	}
	agreed := map[string]bool{}
	for vote, count := range votes {
		agreed[vote[1]] = agreed[vote[1]] || float64(count) >= agreement*float64(seen[vote[0]])
	}
	var taken []objpath.Path
	for _, key := range slices.Sorted(maps.Keys(agreed)) {
		if p := proposals[key]; agreed[key] && !slices.ContainsFunc(taken, p.at.Overlaps) {
			steps, taken = append(steps, p.steps...), append(taken, p.at)
		}
	}
	return steps
}

// propose returns false for a value that says nothing either way.
func propose(from, to located, isBackward bool) (_ proposal, counts bool) {
	switch len(to.elements) - len(from.elements) {
	case 1:
		// Where the input has the container, the conversion has chosen one element of many.
		return into(from, to), !isBackward
	case -1:
		return outOf(from, to), isBackward
	case 0:
		if len(from.elements) > 0 {
			return between(from, to), true
		}
	}
	return proposal{}, true
}

// holder returns the field that stands for a whole element: the value's ancestor if the element has the same
// fields as that, and else the value itself, with false.
func holder(value located, below objpath.Path) (objpath.Path, bool) {
	end := len(value.general) - len(below)
	if end > 1 && slices.Equal(value.general[end:], below) {
		return value.general[:end], true
	}
	return value.general, false
}

func into(from, to located) proposal {
	if slices.Equal(from.path, to.path) {
		return proposal{} // it is in place, and only one schema calls its parent a map
	}
	_, below, element := to.container()
	at, isWhole := holder(from, below)
	p := proposal{at: at, text: fmt.Sprint("into ", element, isWhole)}
	if at[len(at)-1] == every {
		return proposal{}
	}
	if !isWhole {
		p.steps, p.text = append(p.steps, draft.Move(at, at.Join(below...))), p.text+below.String()
	}
	if element.Kind == objpath.Index {
		p.steps = append(p.steps, draft.Plain("wrap", at))
	} else if home, _, _ := to.container(); slices.Equal(draft.Scope(at), draft.Scope(home)) {
		p.steps = append(p.steps, draft.Move(at, home.Join(element)))
	}
	return p
}

func outOf(from, to located) proposal {
	at, below, element := from.container()
	if element.Kind == objpath.Index {
		return proposal{at, []draft.Step{draft.Plain("unwrap", at).Asking("unwrap keeps only the first element: confirm that, or require a list of one")}, "unwrap"}
	}
	home, isWhole := holder(to, below)
	entry := at.Join(element)
	if !isWhole {
		entry = entry.Join(below...)
	}
	if !slices.Equal(draft.Scope(at), draft.Scope(home)) {
		return proposal{}
	}
	if !home.Overlaps(at) {
		return proposal{at, []draft.Step{draft.Move(entry, home)}, "out of " + entry.String()}
	}
	// The map's other entries have to go before the value can take its place.
	aside := at[:len(at)-1].Join(objpath.Key(at[len(at)-1].Name + "Aside"))
	drop := draft.Plain("remove", at).Asking(draft.Dropping + "the map's other entries: confirm that")
	return proposal{at, []draft.Step{draft.Move(entry, aside), drop, draft.Move(aside, home)}, "out of " + entry.String()}
}

func between(from, to located) proposal {
	at, belowOld, oldElement := from.container()
	_, belowNew, newElement := to.container()
	action, list, key, inList, inMap := "mapToList", to, oldElement.Name, belowNew, belowOld
	if oldElement.Kind == objpath.Index {
		action, list, key, inList, inMap = "listToMap", from, newElement.Name, belowOld, belowNew
	}
	keyField := list.fieldWith(key)
	if oldElement.Kind == newElement.Kind || keyField == "" {
		return proposal{}
	}
	var valueField string
	if len(inList) > len(inMap) {
		valueField = inList[0].Name
	}
	return proposal{at, []draft.Step{draft.With(action, at, "key", keyField, "value", valueField)}, action + " " + keyField + " " + valueField}
}
