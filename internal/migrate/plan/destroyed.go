package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// destroyed looks, under the bridge, for signs that a write under a CRD applied too early has
// pruned a field that a step would have moved: the object's managedFields or its
// last-applied configuration name that field, and it is not there.
func (f Forward) destroyed(o Object) (warnings problem.Faults) {
	if !o.Bridged || !f.Strategy.CheckAgain || o.History.Latest() != nil || o.IsOwn {
		return nil
	}
	named := append(ownersOf(o.Live).Absent(o.Live), absentSinceApplied(o.Live)...)
	old := f.oldSchema(crd.StorageVersion(f.Facts.Old))
	for _, source := range f.Strategy.Steps.Sources {
		wasSet := slices.ContainsFunc(named, func(p objpath.Path) bool { return p.Under(source) })
		if wasSet && !old.Keeps(source) && o.Live.Find(source) == nil {
			warnings = append(warnings, problem.New(problem.DataDestroyed,
				"%s was set once and is not in etcd any more: it looks as if a write under the new CRD has destroyed it", source).
				WithCure("set the value again, at its new path, from Git or from a backup of the cluster"))
		}
	}
	return warnings
}

// absentSinceApplied returns the paths that the last-applied configuration has, and the object does not.
func absentSinceApplied(object *jsontree.Node) (paths []objpath.Path) {
	applied := lastapplied.Manifest(object)
	if applied == nil {
		return nil
	}
	applied.Walk(func(p objpath.Path, _ *jsontree.Node) bool {
		if object.Find(p) == nil {
			paths = append(paths, p.Pattern())
		}
		return true
	})
	return paths
}
