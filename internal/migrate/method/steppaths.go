package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/objpath"
)

// StepPaths is what a run has to know of the steps before it sees an object.
type StepPaths struct {
	// Written is changed by steps that run at the target's version, and Changed by any step.
	Written, Changed []objpath.Path
	// Sources is where moves take values from, and Destinations where they put them.
	Sources, Destinations []objpath.Path
	// Inputs are the fields of the old CRD whose values the steps need.
	Inputs []objpath.Path
	// Removed are the fields that a step drops and none needs.
	Removed []objpath.Path
	// Renames lead to the fields of the status that the steps only move.
	Renames []Rename
	// HidesData is true if the old CRD would hide a field that a step names. Either
	// the field is long gone, or the new CRD was applied first and etcd still has it.
	HidesData bool
	// BlindWrites is changed by a Migration that needs the value of such a field.
	BlindWrites []objpath.Path
}

// Rename is a field's path before the steps and after them.
type Rename struct{ From, To objpath.Path }

func effectsOf(hops ...engine.Hop) (effects []engine.Effect) {
	for _, hop := range hops {
		hop.Walk(hop.Backward, func(e engine.Effect) bool {
			effects = append(effects, e)
			return !e.Recursive
		})
	}
	return effects
}

func (f Facts) stepPaths(s Strategy) (paths StepPaths) {
	if s.kind == nil {
		return paths
	}
	within, _ := s.kind.Plan(s.Version, s.Version) // staying is always possible
	hops := slices.Clone(within)
	for _, name := range s.OtherVersions {
		plan, _ := s.kind.Plan(name, s.Version) // no route has no steps
		hops = append(hops, plan...)
	}
	var needed, removed []objpath.Path
	for _, e := range effectsOf(hops...) {
		paths.Changed = append(paths.Changed, e.Writes()...)
		needed = append(needed, e.Reads...)
		switch e.Input {
		case engine.Drops:
			removed = append(removed, e.Path)
		case engine.Takes:
			paths.Sources, paths.Destinations = append(paths.Sources, e.Path), append(paths.Destinations, e.To)
			needed = append(needed, e.Path)
		case engine.Ignores:
		case engine.Copies, engine.Thins, engine.Edits, engine.Replaces:
			needed = append(needed, e.Path)
		}
	}
	paths.Inputs = keptBy(f.Old, f.OldSchemas, needed)
	paths.Removed = slices.DeleteFunc(removed, func(p objpath.Path) bool {
		return slices.ContainsFunc(needed, func(n objpath.Path) bool { return n.Under(p) })
	})
	fromStored, _ := s.kind.Plan(crd.StorageVersion(f.Old), s.Version) // with no route, nothing is renamed
	paths.Renames = statusRenames(effectsOf(fromStored...))

	if s.StepsFrom != "" {
		plan, _ := s.kind.Plan(s.StepsFrom, s.Version) // it has a route
		for _, e := range effectsOf(plan...) {
			paths.Written = append(paths.Written, e.Writes()...)
		}
	}

	hidden := f.newHiddenFields(s)
	for _, hop := range within {
		var written []objpath.Path
		blind := false
		for _, e := range effectsOf(hop) {
			written = append(written, e.Writes()...)
			paths.HidesData = paths.HidesData || hidden.namedBy(e)
			blind = hidden.neededBy(e) || blind
		}
		paths.Written = append(paths.Written, written...)
		if blind {
			paths.HidesData = true
			paths.BlindWrites = append(paths.BlindWrites, written...)
		}
	}
	return paths
}

// statusRenames returns the moves into the status whose two fields no other step touches.
func statusRenames(effects []engine.Effect) (renames []Rename) {
	for i, e := range effects {
		plain := e.Input == engine.Takes && !e.Conditional && !e.At.HasEvery() && !e.To.Overlaps(e.Path)
		if !plain || !e.To.Under(objpath.Of("status")) {
			continue
		}
		touches := func(other engine.Effect) bool {
			return slices.ContainsFunc(other.Writes(), func(p objpath.Path) bool { return p.Overlaps(e.Path) || p.Overlaps(e.To) })
		}
		if !slices.ContainsFunc(effects[:i], touches) && !slices.ContainsFunc(effects[i+1:], touches) {
			renames = append(renames, Rename{e.Path, e.To})
		}
	}
	return renames
}

// Keeps reports whether there is a schema, and pruning by it leaves a path alone.
func Keeps(schema *crd.Schema, path objpath.Path) bool {
	if schema == nil {
		return false
	}
	_, kept := schema.At(path)
	return kept
}

// keptBy returns the paths that some version of a CRD has.
func keptBy(c *definition, schemas *crd.Schemas, paths []objpath.Path) []objpath.Path {
	return slices.DeleteFunc(slices.Clone(paths), func(path objpath.Path) bool {
		return !slices.ContainsFunc(crd.VersionNames(c), func(version string) bool {
			return Keeps(schemas.Get(crd.GroupKind(c).WithVersion(version)), path)
		})
	})
}
