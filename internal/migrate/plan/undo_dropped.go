package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// The fields that the steps only drop are not held, so others may have written them at any time of the run.

// isDropped is false below a list, whose elements may have changed places.
func (u undoing) isDropped(path objpath.Path) bool {
	return slices.ContainsFunc(u.Strategy.Steps.Dropped, path.Under) && !inList(path)
}

// hasOldOriginal is false for an object that the upgrade has not seen, or has found with a field of the new shape.
func (u undoing) hasOldOriginal() bool {
	return len(u.History.Entries) > 0 && !u.hasNewData(u.History.Entries[0].Original())
}

// withNewestDropped gives an object in the old shape the last value that each such field is known to have had.
// upgraded is what the rollback has made it from. If that has a stash, a webhook has kept those values up to date.
func (u undoing) withNewestDropped(c carried, upgraded *jsontree.Node) *jsontree.Node {
	object := c.after
	hasStash := cr.Annotation(upgraded, engine.StashAnnotation) != nil && cr.Version(upgraded) != u.Strategy.Version && !u.isWhole
	hasUsedTheOnlyEntry := len(u.History.Entries) == 1 && u.hasOldOriginal() && !u.isWhole && !c.isAsEdited
	var states []*jsontree.Node
	if !hasStash && !hasUsedTheOnlyEntry {
		for _, e := range u.History.Entries {
			states = append(states, e.Original())
		}
	}
	old := u.oldSchema(u.Strategy.Version)
	for _, state := range append(states, u.Live) {
		for _, path := range schemacheck.Lost(u.Facts.UpgradedSchema, state) {
			value, hasParent := state.Find(path), len(path) == 2 || object.Find(path[:len(path)-1]) != nil
			mayBeDefaulted := state == u.Live && hasDefault(old, path, value) // by a write under the old CRD
			if u.isDropped(path) && old.Keeps(path) && hasParent && !mayBeDefaulted {
				object = withValues(object, []jsontree.Change{{Path: path, New: value}})
			}
		}
	}
	return object
}
