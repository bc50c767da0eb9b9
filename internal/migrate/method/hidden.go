package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// hiddenFields tells which steps within a version concern data that etcd may hold and
// the old CRD does not show. It has to see the steps in their order.
type hiddenFields struct {
	// old is nil where nothing can be hidden.
	old, target   *crd.Schema
	targetApplied bool
	// made holds where earlier steps put values, which no schema needs to have.
	made []objpath.Path
}

func (f Facts) newHiddenFields(s Strategy) *hiddenFields {
	// A finished run has left nothing hidden, as long as its CRD stands.
	if last := f.LastRun; last != nil && last.Migrations == f.Migrations.Digest() && last.Generation == f.Live.Generation {
		return &hiddenFields{}
	}
	old := f.OldSchemas.Get(crd.GroupKind(f.Old).WithVersion(s.Version))
	return &hiddenFields{old: old, target: f.TargetSchema, targetApplied: old != nil && s.TargetApplied}
}

func (h *hiddenFields) isHidden(path objpath.Path) bool {
	return h.old != nil && !h.old.Keeps(path) && !h.isMade(path)
}

func (h *hiddenFields) isMade(path objpath.Path) bool { return slices.ContainsFunc(h.made, path.Under) }

// isLeftBehind leaves out a field that only the target has: it cannot have data yet.
func (h *hiddenFields) isLeftBehind(path objpath.Path) bool {
	return h.isHidden(path) && !h.target.Keeps(path)
}

// namedBy reports whether a step changes a hidden field where it is.
func (h *hiddenFields) namedBy(e engine.Effect) bool {
	return e.Output != engine.Carried && e.Writes() != nil && h.isLeftBehind(e.Path)
}

// neededBy reports whether a step's result depends on a hidden field, and notes what the step makes.
func (h *hiddenFields) neededBy(e engine.Effect) bool {
	needed := slices.ContainsFunc(e.Reads, h.isLeftBehind)
	switch {
	case e.Output == engine.Carried:
		intoItself := e.Input == engine.Takes && e.To.Overlaps(e.Path)
		needed = needed || h.isHidden(e.Path) || intoItself && h.targetApplied
		h.made = append(h.made, e.To)
	case e.Obscures() || e.Output == engine.Reshaped:
		// A change of shape, under a CRD that has the new one already, can hide what is inside.
		needed = needed || h.targetApplied && !h.isMade(e.Path)
		h.made = append(h.made, e.Path)
	}
	return needed
}
