package migrations

import (
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/objpath"
)

// stepPaths is what a job has to know of the steps before it sees an object.
type stepPaths struct {
	// written is changed by steps within the target's version.
	written []objpath.Path
	// sources is where steps take values from, in any version.
	sources []objpath.Path
	// hidesData is true if the old CRD would hide a field that a step names. Either
	// the field is long gone, or the new CRD was applied first and etcd still has it.
	hidesData bool
	// blindWrites is changed by a Migration that needs the value of such a field.
	blindWrites []objpath.Path
}

func (j *job) findStepPaths() (paths stepPaths) {
	if j.kind == nil {
		return paths
	}
	for _, name := range j.others {
		for _, hop := range j.route(name) {
			hop.Walk(hop.Backward, func(e engine.Effect) bool {
				if e.Action == "move" {
					paths.sources = append(paths.sources, e.Path)
				}
				return !e.Recursive
			})
		}
	}
	old := j.oldSchemas.Get(crd.GroupKind(j.old).WithVersion(j.version))
	// A finished run has left nothing hidden, as long as its CRD stands.
	settled := old == nil || j.finished != nil && j.finished.Migrations == j.m.set.Digest() && j.finished.Generation == j.live.Generation
	// made holds where earlier steps put values, which no schema needs to have.
	var made []objpath.Path
	applied := !settled && j.applied
	hidden := func(path objpath.Path) bool {
		return !settled && !keeps(old, path) && !slices.ContainsFunc(made, path.Under)
	}
	within, _ := j.kind.Plan(j.version, j.version) // staying is always possible
	for _, hop := range within {
		first, blind := len(paths.written), false
		hop.Walk(false, func(e engine.Effect) bool {
			// A read of a field that only the target has is a guard, and needs no data.
			blind = blind || slices.ContainsFunc(e.Reads, func(p objpath.Path) bool { return hidden(p) && !keeps(j.schema, p) })
			switch e.Action {
			case "move", "copy":
				blind = blind || hidden(e.Path)
				if made = append(made, e.To); e.Action == "move" {
					paths.sources = append(paths.sources, e.Path)
				}
			case "steps", "require", "emit", "add":
			default:
				paths.hidesData = paths.hidesData || hidden(e.Path) && !keeps(j.schema, e.Path)
				// A change of shape, under a CRD that has the new one already, can hide what is inside.
				if reshapes := e.Action != "remove" && e.Action != "default" && e.Action != "filter" && e.Action != "map"; reshapes {
					blind = blind || applied && !slices.ContainsFunc(made, e.Path.Under)
					made = append(made, e.Path)
				}
			}
			blind = blind || e.Action == "move" && e.To.Overlaps(e.Path) && applied
			paths.written = append(paths.written, e.Writes()...)
			return !e.Recursive
		})
		if blind {
			paths.hidesData = true
			paths.blindWrites = append(paths.blindWrites, paths.written[first:]...)
		}
	}
	return paths
}

func keeps(schema *crd.Schema, path objpath.Path) bool {
	if schema == nil {
		return false
	}
	_, kept := schema.At(path)
	return kept
}
