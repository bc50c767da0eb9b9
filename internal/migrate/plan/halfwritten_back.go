package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/objpath"
)

// Between the two writes of a change, a value that goes from the spec to the status is in neither.
// A rollback first gives the status that value from the backup, and then takes it back like any other.

// unwrittenStatus returns the fields that a change was to give the status, where an object is still
// as it was before. latest is the object's latest entry, or nil.
func unwrittenStatus(object *jsontree.Node, latest *journal.Entry) (paths []objpath.Path) {
	if latest == nil || latest.After == nil || latest.Made || cr.Version(latest.Before) != cr.Version(latest.After) {
		return nil
	}
	mark, markIsReliable := ownersOf(object), latest.Marked && isTracked(object)
	for leaf := range latest.After.Get("status").Leaves(objpath.Of("status")) {
		path := leaf.OutsideLists()
		before := latest.Before.Find(path)
		isUnwritten := !jsontree.Equal(before, latest.After.Find(path)) && jsontree.Equal(before, object.Find(path))
		if isUnwritten && (!markIsReliable || mark.Pending(path)) && !slices.ContainsFunc(paths, path.Under) {
			paths = append(paths, path)
		}
	}
	return paths
}

// completeFromSpec writes those of them that come from the spec. The status still has the sources
// of the others, perhaps with later values.
func completeFromSpec(object *jsontree.Node, latest *journal.Entry, unwritten []objpath.Path, comesFromSpec func(objpath.Path) bool) {
	for _, path := range unwritten {
		if comesFromSpec(path) {
			setAt(object, path, latest.After.Find(path))
		}
	}
}

// completeForCarry is completeFromSpec for any steps: what they do not make of the old status comes from the spec.
func (u *undoing) completeForCarry(object *jsontree.Node) {
	latest := u.History.Latest()
	unwritten := unwrittenStatus(object, latest)
	if len(unwritten) == 0 {
		return
	}
	statusAlone, err := u.reshape(cr.Assemble(latest.Before, latest.After, latest.Before), u.wayThere(cr.Version(latest.After)))
	completeFromSpec(object, latest, unwritten, func(path objpath.Path) bool {
		return err != nil || !jsontree.Equal(statusAlone.after.Find(path), latest.After.Find(path))
	})
}
