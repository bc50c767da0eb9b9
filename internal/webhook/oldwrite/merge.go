package oldwrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/merge"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// merger brings into the rest of an object what its old fields make of it.
type merger struct {
	*write
	now outcome
	// asSent is what the steps make of both shapes at once, if that has been needed.
	asSent *jsontree.Node
	err    error
}

// value returns the result at a path. was and now are the steps' results without the old fields and with them.
func (m *merger) value(path objpath.Path, rest, was, now, stored *jsontree.Node) *jsontree.Node {
	switch {
	case jsontree.Equal(was, now):
		return rest
	case rest == nil:
		return now
	case rest.Is(jsontree.Object) && now.Is(jsontree.Object):
		return m.fields(path, rest, was, now, stored)
	case !rest.Is(jsontree.Array) || !now.Is(jsontree.Array):
		return m.winner(path, rest, now, stored)
	}
	isSameList := rest.Len() == now.Len() && rest.Len() == was.Len() && !m.comesFromElsewhere(path)
	keys, isGranular := m.lists.Keys(path)
	switch {
	case isSameList:
		return m.byPosition(path, rest, was, now, newIndex(stored, keys, isGranular))
	case isGranular && m.owners.IsApply():
		return m.byKey(path, keys, rest, now, stored)
	}
	return m.winner(path, rest, now, stored)
}

func (m *merger) comesFromElsewhere(path objpath.Path) bool {
	sources, derived := m.now.Origin(path)
	return derived || slices.ContainsFunc(sources, func(source objpath.Path) bool { return slices.ContainsFunc(m.old, source.Under) })
}

func (m *merger) fields(path objpath.Path, rest, was, now, stored *jsontree.Node) *jsontree.Node {
	inRest, inWas, inNow, inStored := rest.Lookup(), was.Lookup(), now.Lookup(), stored.Lookup()
	var members []jsontree.Member
	add := func(key string, i int) {
		if value := m.value(path.Join(objpath.Key(key)), inRest.Get(key, i), inWas.Get(key, i), inNow.Get(key, i), inStored.Get(key, i)); value != nil {
			members = append(members, jsontree.Member{Key: key, Value: value})
		}
	}
	for i, member := range rest.Members() {
		add(member.Key, i)
	}
	for i, member := range now.Members() {
		if inRest.Get(member.Key, i) == nil {
			add(member.Key, i)
		}
	}
	return jsontree.NewObject(members...)
}

func (m *merger) byPosition(path objpath.Path, rest, was, now *jsontree.Node, stored index) *jsontree.Node {
	elements := make([]*jsontree.Node, rest.Len())
	for i, member := range rest.Members() {
		_, before := stored.find(now.Members()[i].Value, i)
		elements[i] = m.value(path.Join(objpath.At(i)), member.Value, was.Members()[i].Value, now.Members()[i].Value, before)
	}
	return jsontree.NewArray(elements...)
}

// byKey is for an apply, which leaves other managers' elements in the list, and in their places.
func (m *merger) byKey(path objpath.Path, keys []string, rest, now, stored *jsontree.Node) *jsontree.Node {
	inRest, inNow, inStored := newIndex(rest, keys, true), newIndex(now, keys, true), newIndex(stored, keys, true)
	var elements []*jsontree.Node
	for i, member := range now.Members() {
		at, own := inRest.find(member.Value, i)
		_, before := inStored.find(member.Value, i)
		elements = append(elements, m.value(path.Join(objpath.At(at)), own, nil, member.Value, before))
	}
	for i, member := range rest.Members() {
		if _, sent := inNow.find(member.Value, i); sent == nil {
			elements = append(elements, member.Value)
		}
	}
	if len(elements) > now.Len() {
		place := func(element *jsontree.Node) int { at, _ := inStored.find(element, 0); return at }
		slices.SortStableFunc(elements, func(a, b *jsontree.Node) int { return cmp.Compare(place(a), place(b)) })
	}
	return jsontree.NewArray(elements...)
}

// winner chooses between a value that is there in the new shape and the one that the old fields give.
func (m *merger) winner(path objpath.Path, rest, now, stored *jsontree.Node) *jsontree.Node {
	isWritten := !m.isDefault(path, rest)
	if m.owners.IsApply() {
		isWritten = m.owners.Owns(path)
	}
	sources, _ := m.now.Origin(path)
	isOwnOperand := slices.ContainsFunc(sources, path.Under)
	switch {
	case now == nil && m.owners.IsApply():
		return rest
	case !isWritten, isOwnOperand, jsontree.Equal(rest, stored), jsontree.Equal(rest, now):
		return now
	case m.Stored != nil && jsontree.Equal(now, stored):
		return rest
	}
	return m.byTheSteps(path)
}

// byTheSteps is for a write that changes both. A step's onConflict or when may settle that.
func (m *merger) byTheSteps(path objpath.Path) *jsontree.Node {
	if m.asSent == nil && m.err == nil {
		result, err := m.run(m.Object, whole)
		if step, ok := errors.AsType[*engine.StepError](err); ok {
			err = fmt.Errorf("this write sets %s in both its old and its new shape: %s", path, step.Cause())
		}
		m.asSent, m.err = result.value, err
	}
	return m.asSent.Find(path)
}

func (w *write) isDefault(path objpath.Path, value *jsontree.Node) bool {
	return len(path) > 0 && w.Defaults.Has(path[len(path)-1].Name, value)
}

func isConflict(err error) bool {
	_, ok := errors.AsType[merge.Conflicts](err)
	return ok
}

// index finds in a list the element that stands for another: by its keys, in a set by its value, and else by its position.
type index struct {
	list *jsontree.Node
	keys []string
	// places is nil for a list that is owned as a whole.
	places map[string]int
}

func newIndex(list *jsontree.Node, keys []string, isGranular bool) index {
	x := index{list: list, keys: keys}
	if isGranular {
		x.places = map[string]int{}
		for i, m := range list.Members() {
			x.places[x.identify(m.Value)] = i
		}
	}
	return x
}

func (x index) identify(element *jsontree.Node) string {
	if len(x.keys) == 0 {
		return string(element.AppendCanonical(nil))
	}
	var text []byte
	for _, key := range x.keys {
		if value := element.Get(key); value != nil {
			text = value.AppendCanonical(text)
		}
		text = append(text, ',')
	}
	return string(text)
}

// find returns the list's length and nil if there is none.
func (x index) find(like *jsontree.Node, position int) (int, *jsontree.Node) {
	known := true
	if x.places != nil {
		position, known = x.places[x.identify(like)]
	}
	if !known || !x.list.Is(jsontree.Array) || position >= x.list.Len() {
		return x.list.Len(), nil
	}
	return position, x.list.Members()[position].Value
}
