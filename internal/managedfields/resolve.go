package managedfields

import (
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// eachIn calls visit for the members of a set that an object has, with each one's
// path by index. Both paths are only valid during the call.
func eachIn(set *fieldpath.Set, object *jsontree.Node, visit func(fieldpath.Path, objpath.Path)) {
	var walk func(set *fieldpath.Set, n *jsontree.Node, field fieldpath.Path, path objpath.Path)
	walk = func(set *fieldpath.Set, n *jsontree.Node, field fieldpath.Path, path objpath.Path) {
		f := finder{parent: n, fields: n.Lookup()}
		set.Members.Iterate(func(element fieldpath.PathElement) {
			if segment, child := f.find(element); child != nil {
				visit(append(field, element), append(path, segment))
			}
		})
		set.Children.Iterate(func(element fieldpath.PathElement) {
			if segment, child := f.find(element); child != nil {
				below, _ := set.Children.Get(element)
				walk(below, child, append(field, element), append(path, segment))
			}
		})
	}
	walk(set, object, nil, nil)
}

// finder looks up the children of one value.
type finder struct {
	parent *jsontree.Node
	fields jsontree.Lookup
	// elements finds a list's elements. The keys of one list all name the same fields.
	elements *fieldpath.PathElementMap
}

func (f *finder) find(element fieldpath.PathElement) (objpath.Segment, *jsontree.Node) {
	if element.FieldName != nil {
		return objpath.Key(*element.FieldName), f.fields.Get(*element.FieldName, 0)
	}
	if !f.parent.Is(jsontree.Array) {
		return objpath.Segment{}, nil
	}
	if f.elements == nil {
		f.elements = new(fieldpath.MakePathElementMap(f.parent.Len()))
		for i, m := range f.parent.Members() {
			f.elements.Insert(identify(m.Value, i, element), i)
		}
	}
	i, ok := f.elements.Get(element)
	if !ok {
		return objpath.Segment{}, nil
	}
	return objpath.At(i.(int)), f.parent.Members()[i.(int)].Value
}

// identify names element i of a list in the way that like does. A key field that
// the element leaves to its default is taken to be like's.
func identify(n *jsontree.Node, i int, like fieldpath.PathElement) fieldpath.PathElement {
	switch {
	case like.Key != nil:
		key := append(value.FieldList{}, *like.Key...)
		for k, field := range key {
			if own := n.Get(field.Name); own != nil {
				key[k].Value = value.NewValueInterface(own.Any())
			}
		}
		return fieldpath.PathElement{Key: &key}
	case like.Value != nil:
		return fieldpath.PathElement{Value: new(value.NewValueInterface(n.Any()))}
	}
	return fieldpath.PathElement{Index: &i}
}

// present returns the members of a set that an object has.
func present(set *fieldpath.Set, object *jsontree.Node) *fieldpath.Set {
	out := fieldpath.NewSet()
	eachIn(set, object, func(field fieldpath.Path, _ objpath.Path) { out.Insert(field) })
	return out
}

// Absent returns, as patterns, the paths that an entry names and the object lacks.
func (entries Entries) Absent(object *jsontree.Node) []objpath.Path {
	var paths []objpath.Path
	for _, e := range entries {
		e.withoutMark().set.Difference(present(e.set, object)).Iterate(func(field fieldpath.Path) {
			path := make(objpath.Path, len(field))
			for i, element := range field {
				if path[i] = (objpath.Segment{Kind: objpath.Every}); element.FieldName != nil {
					path[i] = objpath.Key(*element.FieldName)
				}
			}
			paths = append(paths, path)
		})
	}
	return paths
}

// ManagersOf returns the names of those who own something at or below a path.
func (entries Entries) ManagersOf(object *jsontree.Node, at objpath.Path) []string {
	var names []string
	for _, e := range entries {
		if isOther(e) && claimsOf(e.set, object).covers(at, true) {
			names = append(names, e.Manager)
		}
	}
	return names
}

// OwnersOfAny returns the names of those who own something at or below one of some paths, but through the status.
func (entries Entries) OwnersOfAny(object *jsontree.Node, paths []objpath.Path) (names []string) {
	for _, e := range entries {
		if isMigrator(e) || e.Subresource != "" || slices.Contains(names, e.Manager) {
			continue
		}
		if slices.ContainsFunc(paths, claimsOf(e.set, object).reaches) {
			names = append(names, e.Manager)
		}
	}
	return names
}

// LastWriter returns the manager whose entry has the latest time, or "".
func (entries Entries) LastWriter() (manager string) {
	var latest time.Time
	for _, e := range entries {
		if e.Time != nil && !e.Time.Time.Before(latest) {
			manager, latest = e.Manager, e.Time.Time
		}
	}
	return manager
}

// find returns the value that a path of managedFields leads to, or nil.
func find(n *jsontree.Node, field fieldpath.Path) *jsontree.Node {
	for _, element := range field {
		f := finder{parent: n, fields: n.Lookup()}
		_, n = f.find(element)
	}
	return n
}
