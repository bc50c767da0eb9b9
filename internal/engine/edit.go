package engine

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// replace gives n another value, and leaves it its place and its origin.
func replace(n, value *jsontree.Node) {
	tag := n.Tag
	*n = *value
	n.Tag = tag
}

// put writes value at a path of fields below n, creating parents.
func put(n *jsontree.Node, path objpath.Path, value *jsontree.Node) error {
	if len(path) == 0 {
		*n = *value
		return nil
	}
	for i, s := range path {
		if n.Is(jsontree.Null) {
			replace(n, jsontree.NewObject())
		}
		if !n.Is(jsontree.Object) {
			return fmt.Errorf("cannot be written, because %s is %s and not an object", path[:i], n.Kind())
		}
		next := value
		if i < len(path)-1 {
			if next = n.Get(s.Name); next == nil {
				next = jsontree.NewObject()
			}
		}
		n.Set(s.Name, next)
		n = next
	}
	return nil
}

// graft returns value, built from the parts of old that it repeats. So a value
// that CEL or Go wrote anew keeps its spelling, its key order and its origin.
func graft(old, value *jsontree.Node) *jsontree.Node {
	switch {
	case old == nil:
		return value
	case value.Tag != 0 && value.Tag != old.Tag:
		if jsontree.Equal(old, value) {
			return old
		}
		return value
	case old.Is(jsontree.Object) && value.Is(jsontree.Object):
		inOld, inValue := old.Lookup(), value.Lookup()
		members := make([]jsontree.Member, 0, value.Len())
		for i, m := range old.Members() {
			if v := inValue.Get(m.Key, i); v != nil {
				members = append(members, jsontree.Member{Key: m.Key, Value: graft(m.Value, v)})
			}
		}
		for i, m := range value.Members() {
			if inOld.Get(m.Key, i) == nil {
				members = append(members, m)
			}
		}
		value.SetMembers(members)
	case old.Is(jsontree.Array) && value.Is(jsontree.Array) && old.Len() == value.Len():
		for i, m := range old.Members() {
			value.Members()[i].Value = graft(m.Value, value.Members()[i].Value)
		}
	case jsontree.Equal(old, value):
		return old
	}
	value.Tag = old.Tag
	return value
}

// writable reports whether a step, or a stash, may change what is at path.
func writable(path objpath.Path) bool {
	if len(path) == 0 || path[0].Kind != objpath.Field {
		return false
	}
	switch path[0].Name {
	case "apiVersion", "kind":
		return false
	case "metadata":
		return len(path) > 1 && (path[1].Name == "labels" || path[1].Name == "annotations") &&
			(len(path) == 2 || path[2].Name != StashAnnotation)
	}
	return true
}
