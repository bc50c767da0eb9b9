package plan

import (
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// erased names the values that an old manifest has taken from an object since an earlier run.
func (f Forward) erased(o Object, object *jsontree.Node) (warnings problem.Faults) {
	if f.Facts.LastRun == nil || !o.Bridged && f.Facts.Proven < f.Facts.Included { // else the old field may only be hidden
		return nil
	}
	for _, e := range expansion.Erased(f.Facts.Kind(), f.oldSchema(cr.Version(object)), object) {
		warnings = append(warnings, problem.New(problem.OldManifest, "%s", e).
			WithCure("run crdshift convert on the manifest, and apply it; --accept-old-writes keeps the others working meanwhile"))
	}
	return warnings
}

// oldWriters names the managers whose next write a contraction will refuse or prune.
func (f Forward) oldWriters(object *jsontree.Node) (warnings problem.Faults) {
	writers := managedfields.OldWritersOf(object)
	if len(writers) == 0 || !crd.IsExpanded(f.Facts.Old) || crd.IsExpanded(f.Facts.Target) {
		return nil
	}
	for _, w := range writers {
		warnings = append(warnings, problem.New(problem.OldWriter, "the last write of %s was in an old shape, and such a write will now be refused or lose its values", w.Manager).
			WithCure("run crdshift convert on its manifests, or keep --accept-old-writes"))
	}
	return warnings
}

// managers returns those who have written the fields of the spec that a conversion takes away or changes.
func (c *conversion) managers() []string {
	var paths []objpath.Path
	for _, d := range jsontree.Diff(c.before, c.after) {
		if d.Old != nil && d.Path[0].Name != "status" && d.Path[len(d.Path)-1].Name != lastapplied.Key {
			paths = append(paths, d.Path)
		}
	}
	return ownersOf(c.before).OwnersOfAny(c.before, paths)
}
