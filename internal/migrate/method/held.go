package method

import (
	"cmp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// held returns the fields that the steps read or write, and those that the target lacks and no step names.
func (f Facts) held(s Strategy) []objpath.Path {
	shapes := []string{s.Version}
	if s.Method == InPlace {
		shapes = append(shapes, s.OtherVersions...)
	}
	paths := s.Steps.Held
	for _, version := range shapes {
		old := crd.Version(f.Old, version)
		if old != nil && !bridge.SameSchema(old, crd.Version(f.Target, s.Version)) {
			paths = append(slices.Clip(paths), lacking(f.OldSchemas.Get(crd.GroupKind(f.Old).WithVersion(version)), f.TargetSchema, s.Steps.Dropped)...)
		}
	}
	return outermost(paths, f.Old, f.Target)
}

// lacking returns the fields of one schema that another has no place for, apart from some.
func lacking(from, to *crd.Schema, except []objpath.Path) (paths []objpath.Path) {
	for _, gap := range coverage.Steps(nil).Gaps(from, to) {
		if gap.Kind == coverage.Pruned && !slices.ContainsFunc(except, gap.From.Under) {
			paths = append(paths, gap.From)
		}
	}
	return paths
}

// outermost cuts paths at their first list, and leaves out those that are below another. The root stands for all
// that a step can change in an object of some CRDs.
func outermost(paths []objpath.Path, crds ...*definition) []objpath.Path {
	metadata := []objpath.Path{objpath.Of("metadata", "labels"), objpath.Of("metadata", "annotations")}
	var all []objpath.Path
	for _, path := range paths {
		switch path = path.OutsideLists(); {
		case len(path) == 0:
			all = slices.Concat(all, metadata, topLevelFields(crds))
		case slices.Equal(path, objpath.Of("metadata")):
			all = append(all, metadata...)
		case !isIdentity(path[0].Name), slices.ContainsFunc(metadata, path.Under), path.Under(engine.FinalizersPath):
			all = append(all, path)
		}
	}
	slices.SortFunc(all, func(a, b objpath.Path) int { return cmp.Or(len(a)-len(b), strings.Compare(a.String(), b.String())) })
	var kept []objpath.Path
	for _, path := range all {
		if !slices.ContainsFunc(kept, path.Under) {
			kept = append(kept, path)
		}
	}
	return kept
}

func isIdentity(field string) bool {
	return slices.Contains([]string{"apiVersion", "kind", "metadata", bridge.StoredAsField}, field)
}

func topLevelFields(crds []*definition) []objpath.Path {
	paths := []objpath.Path{objpath.Of("spec"), objpath.Of("status")}
	for _, c := range crds {
		for name := range crd.RootOf(c, crd.StorageVersion(c)).Properties {
			if !isIdentity(name) {
				paths = append(paths, objpath.Of(name))
			}
		}
	}
	return paths
}
