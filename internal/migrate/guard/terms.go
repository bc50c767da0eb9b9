package guard

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// format is the version of Terms, as the policy's annotation has them.
const format = 1

// Terms say what a guard protects. Paths are those of the CRD's storage version.
type Terms struct {
	Format int       `json:"format"`
	UID    types.UID `json:"uid"`
	// Version is the storage version, and Includes the CRD's marks.IncludesAnnotation.
	Version  string `json:"version"`
	Includes string `json:"includes,omitempty"`
	// Fields are those that runs have written.
	Fields []string `json:"fields,omitempty"`
	// Moves lead from where another release has a value to where this CRD has it.
	Moves []Move `json:"moves,omitempty"`
	// Expanded is true while a webhook converts the manifests that have another release's shape.
	Expanded bool `json:"expanded,omitempty"`
	// Operators must not start with the release that they have here.
	Operators []marks.Workload `json:"operators,omitempty"`
}

// Move is two places of one value.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// After returns the terms for the CRD that a run has left, which has written some fields by the steps of a kind.
// kind may be nil. The earlier terms stay, as far as the CRD has a place for them.
func (t Terms) After(c *definition, written []string, kind *engine.Kind) Terms {
	version := crd.StorageVersion(c)
	next := Terms{
		Format: format, UID: c.UID, Version: version, Includes: c.Annotations[marks.IncludesAnnotation],
		Expanded: crd.IsExpanded(c), Operators: t.Operators,
	}
	fields, moves := slices.Concat(t.Fields, written), slices.Concat(t.Moves, movesWithin(kind, version))
	if len(fields)+len(moves) == 0 {
		return next // with no need for the schema, which is slow to build for a large CRD
	}
	keeps := history.Fields(c)[version]
	hasPlace := func(field string) bool {
		path, err := objpath.Parse(field)
		return err == nil && keeps(path)
	}
	next.Fields = slices.DeleteFunc(fields, func(field string) bool { return !hasPlace(field) })
	slices.Sort(next.Fields)
	next.Fields = slices.Compact(next.Fields)
	next.Moves = slices.DeleteFunc(moves, func(m Move) bool { return hasPlace(m.From) || !hasPlace(m.To) })
	slices.SortFunc(next.Moves, func(a, b Move) int { return cmp.Or(strings.Compare(a.To, b.To), strings.Compare(a.From, b.From)) })
	next.Moves = slices.Compact(next.Moves)
	return next
}

// movesWithin returns, in both directions, each two places that the steps within a version give one value of a manifest.
func movesWithin(kind *engine.Kind, version string) (moves []Move) {
	if kind == nil {
		return nil
	}
	plan, _ := kind.Including(0).Plan(version, version) // staying is always possible
	steps := coverage.Of(plan)
	for i, e := range steps {
		if e.Input != engine.Takes || e.Output != engine.Carried || e.Recursive {
			continue
		}
		for j, place := i, e.Path; j < len(steps); j++ {
			fate := steps[j : j+1].Trace(place)
			if fate.Removed {
				break
			}
			if !slices.Equal(place, fate.Path) && isInManifest(e.Path) && isInManifest(fate.Path) {
				moves = append(moves, Move{e.Path.String(), fate.Path.String()}, Move{fate.Path.String(), e.Path.String()})
			}
			place = fate.Path
		}
	}
	return moves
}

func isInManifest(path objpath.Path) bool {
	return len(path) > 0 && path[0] != objpath.Key("status") && path[0] != objpath.Key("metadata")
}

// Restored returns the fields that a rollback brings back: those that steps have changed, and that upgraded has no place for.
func Restored(old, upgraded *crd.Schema, changed []objpath.Path) (fields []string) {
	for _, gap := range coverage.Steps(nil).Gaps(old, upgraded) {
		if gap.Kind == coverage.Pruned && slices.ContainsFunc(changed, gap.From.Overlaps) {
			fields = append(fields, gap.From.String())
		}
	}
	return fields
}
