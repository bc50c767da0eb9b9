package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type entries struct {
	path       objpath.Path
	key, value string
}

type (
	mapToList struct{ entries }
	listToMap struct{ entries }
)

func compileMapToList(a argument, written *v1alpha1.Entries) (action, action, error) {
	if written.Key == written.Value {
		return nil, nil, a.errorf("key and value name the same field")
	}
	path, err := a.field("path").path()
	e := entries{path, written.Key, written.Value}
	return mapToList{e}, listToMap{e}, err
}

func (s mapToList) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		if n.Is(jsontree.Array) || n.Is(jsontree.Null) {
			return nil
		}
		if !n.Is(jsontree.Object) {
			return fmt.Errorf("is %s, not a map", n.Kind())
		}
		if err := r.grow(jsontree.Size{Bytes: n.Len() * (len(s.key) + len(s.value)), Values: n.Len()}); err != nil {
			return err
		}
		elements := make([]*jsontree.Node, n.Len())
		for i, m := range n.Sorted() {
			key := jsontree.Member{Key: s.key, Value: jsontree.NewString(m.Key)}
			key.Value.Tag = m.Value.Tag
			switch own := m.Value.Get(s.key); {
			case s.value != "":
				elements[i] = jsontree.NewObject(key, jsontree.Member{Key: s.value, Value: m.Value})
				elements[i].Tag = m.Value.Tag
			case r.mode == served && (!m.Value.Is(jsontree.Object) || own != nil && !jsontree.Equal(own, key.Value)):
				// The stash keeps it.
			case !m.Value.Is(jsontree.Object):
				return r.fail(objpath.Of(m.Key), fmt.Errorf("is %s, which the key cannot join: give the step a value", m.Value.Kind()))
			case own == nil:
				m.Value.SetMembers(slices.Insert(m.Value.Members(), 0, key))
				elements[i] = m.Value
			case jsontree.Equal(own, key.Value):
				elements[i] = m.Value
			default:
				return r.fail(objpath.Of(m.Key, s.key), errors.New("differs from the entry's key, which would replace it"))
			}
		}
		replace(n, jsontree.NewArray(slices.DeleteFunc(elements, func(e *jsontree.Node) bool { return e == nil })...))
		return nil
	})
}

func (s mapToList) effects() []Effect {
	inner := slices.DeleteFunc([]string{s.key, s.value}, func(name string) bool { return name == "" })
	return []Effect{{Action: "mapToList", Input: Edits, Output: Reshaped, Path: s.path, Inner: inner}}
}

func (s listToMap) apply(r *run, self *jsontree.Node) error {
	return r.each(self, s.path, func(n *jsontree.Node) error {
		if n.Is(jsontree.Object) || n.Is(jsontree.Null) {
			return nil
		}
		if !n.Is(jsontree.Array) {
			return fmt.Errorf("is %s, not a list", n.Kind())
		}
		members, seen := make([]jsontree.Member, 0, n.Len()), make(map[string]int, n.Len())
		for i, m := range n.Members() {
			key, value := m.Value.Delete(s.key), m.Value
			if s.value != "" {
				value = m.Value.Get(s.value)
			}
			hasKey := key != nil && !key.IsContainer() && !key.Is(jsontree.Null)
			earlier, repeated := seen[key.Text()]
			fail := func(format string, args ...any) error {
				return r.fail(objpath.Path{objpath.At(i)}, fmt.Errorf(format, args...))
			}
			switch {
			case (!hasKey || value == nil) && r.stashing:
				continue // Server-side apply sends such elements, and the stash keeps them.
			case !hasKey:
				return fail("has no %s to be its key", s.key)
			case repeated && !r.stashing:
				return fail("has the same %s as element %d", s.key, earlier)
			case value == nil:
				return fail("has no %s: put a default step before this one", s.value)
			case s.value != "" && m.Value.Len() > 1 && !r.stashing:
				return fail("has fields besides %s and %s, which the map would lose: remove them first", s.key, s.value)
			}
			r.record.absorb(key)
			if repeated { // the last one counts, as among a command's flags
				members[earlier].Value = value
				continue
			}
			seen[key.Text()] = len(members)
			members = append(members, jsontree.Member{Key: key.Text(), Value: value})
		}
		replace(n, jsontree.NewObject(members...))
		return nil
	})
}

func (s listToMap) effects() []Effect {
	return []Effect{{Action: "listToMap", Input: Edits, Output: Reshaped, Path: s.path}}
}

func (s mapToList) pass(_ Effect, here, below objpath.Path) Passage {
	switch {
	case len(below) == 0:
		return Passage{Path: here, Reshaped: true}
	case s.value != "":
		return Passage{Path: here.Join(every, objpath.Key(s.value)).Join(below[1:]...)}
	}
	return Passage{Path: here.Join(every).Join(below[1:]...)}
}

func (s listToMap) pass(_ Effect, here, below objpath.Path) Passage {
	switch {
	case len(below) <= 1:
		return Passage{Path: here.Join(below...), Reshaped: true}
	case below[1] == objpath.Key(s.key):
		return Passage{Path: here.Join(below...), Removed: true}
	case below[1] == objpath.Key(s.value):
		return Passage{Path: here.Join(every).Join(below[2:]...)}
	}
	return Passage{Path: here.Join(every).Join(below[1:]...)}
}

func (s mapToList) opposite() action { return listToMap(s) }
func (s listToMap) opposite() action { return mapToList(s) }
