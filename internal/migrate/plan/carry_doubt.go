package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// A carry takes a spec for what its writers have meant. That does not hold for one that another CRD has pruned or defaulted.

// doubtAbout refuses a spec that differs from the backup's latest in a way that another CRD could explain.
// live is the object with what the backup can supply.
func (b Backward) doubtAbout(o Object, live *jsontree.Node) *problem.Fault {
	if o.History.Latest() == nil || !b.Run.mayBePruned(o) || b.Run.isChecked(o) || uneditedSpec(o) != nil {
		return nil
	}
	steps, standing := b.Strategy.Steps, o.intrudersSinceBackup()
	// The object may have been in either shape when it was pruned.
	prunesAShape := slices.ContainsFunc(steps.Written, standing.prune)
	atRisk := func(path objpath.Path) bool {
		return standing.prune(path) || prunesAShape && slices.ContainsFunc(steps.Written, path.Overlaps)
	}
	for _, d := range jsontree.Diff(cr.Spec(o.History.Latest().Meant()), cr.Spec(live)) {
		if slices.ContainsFunc(standing.mayHaveCaused(d, live), atRisk) {
			return b.Run.inDoubt(o, d.Path.Pattern().String()+causePruned)
		}
	}
	return nil
}

// mayHaveCaused returns the paths of a difference at which an object lacks a value, or has a default of theirs.
func (all intruders) mayHaveCaused(d jsontree.Change, object *jsontree.Node) []objpath.Path {
	switch {
	case d.Old.Is(jsontree.Array) && d.New.Is(jsontree.Array):
		return slices.DeleteFunc(leaves(d.Path, d.Old), func(p objpath.Path) bool { return !lacksSomewhere(object, p) })
	case d.New == nil || d.New.IsContainer():
		return leaves(d.Path, d.Old)
	case all.haveDefault(d.Path, d.New):
		return []objpath.Path{d.Path}
	}
	return nil
}
