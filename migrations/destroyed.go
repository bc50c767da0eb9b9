package migrations

import (
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// warnIfDestroyed looks, under the bridge, for signs that a write under a CRD applied
// too early has pruned a field that a step would have moved: the object's managedFields
// or its last-applied configuration name that field, and it is not there.
func (j *job) warnIfDestroyed(object *jsontree.Node) {
	entries, _ := ownership.Of(object) // unreadable entries are no evidence
	named := entries.Absent(object)
	if applied, err := jsontree.Parse([]byte(object.Get("metadata", "annotations", lastApplied).Text())); err == nil {
		applied.Walk(func(p objpath.Path, _ *jsontree.Node) bool {
			if object.Find(p) == nil {
				named = append(named, p.Pattern())
			}
			return true
		})
	}
	old := j.oldSchemas.Get(crd.GroupKind(j.old).WithVersion(crd.StorageVersion(j.old)))
	for _, source := range j.steps.sources {
		if !keeps(old, source) && slices.ContainsFunc(named, func(p objpath.Path) bool { return p.Under(source) }) && object.Find(source) == nil {
			j.tally.warn(&fault{
				code: "DataDestroyed", cause: source.String() + " was set once and is not in etcd any more: it looks as if a write under the new CRD has destroyed it",
				cure: "set the value again, at its new path, from Git or from a backup of the cluster",
			}, nameOf(object))
		}
	}
}
