package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

func inStatus(path objpath.Path) bool { return path.Under(objpath.Of("status")) }

// setAt writes a field and makes its parents, or with nil deletes it.
func setAt(root *jsontree.Node, path objpath.Path, value *jsontree.Node) {
	last := len(path) - 1
	if value != nil && root.Find(path[:last]) == nil {
		setAt(root, path[:last], jsontree.NewObject())
	}
	if parent := root.Find(path[:last]); parent.Is(jsontree.Object) {
		parent.Set(path[last].Name, value.Clone())
	}
}

func inList(path objpath.Path) bool { return len(path.OutsideLists()) < len(path) }

// leaves returns the paths of the values at and below a path that hold no others.
func leaves(at objpath.Path, value *jsontree.Node) (paths []objpath.Path) {
	for path := range value.Leaves(at) {
		paths = append(paths, path)
	}
	return paths
}

// newData returns where an object holds something that one schema has a place for and an older one does not.
func newData(object *jsontree.Node, old, next *crd.Schema) []objpath.Path {
	if old == nil {
		return nil
	}
	return slices.DeleteFunc(schemacheck.Lost(old, object), func(path objpath.Path) bool { return !next.Keeps(path) })
}
