package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// uneditedSpec returns the object of the backup whose spec nobody has edited since, or nil.
// Pruning leaves the generation alone, and an edit does not. One generation more is the run's
// own only where the mark, or the verify pass, says that its write has landed.
func uneditedSpec(o Object) *jsontree.Node {
	latest := o.History.Latest()
	if latest == nil {
		return nil
	}
	writes, landed := cr.Generation(o.Live)-cr.Generation(latest.Before), latest.Made || IsMarked(o.Live) && !IsMarked(latest.Before)
	switch {
	case writes == 0 && cr.Version(o.Live) == cr.Version(latest.Before):
		return latest.Before
	case writes == 1 && landed && !cr.Same(cr.Spec, latest.Before, latest.Meant()) && cr.Version(o.Live) == cr.Version(latest.Meant()):
		return latest.Meant()
	}
	return nil
}

// restorePruned returns the live object, with the spec from the backup if a write under
// another CRD has pruned or defaulted it and nobody has edited it.
func restorePruned(o Object) (*jsontree.Node, problem.Faults) {
	if len(o.intrudersSinceBackup()) == 0 {
		return o.Live, nil
	}
	known := uneditedSpec(o)
	if known == nil || cr.Same(cr.Spec, known, o.Live) {
		return o.Live, nil
	}
	// The target's defaults belong in an object that has been converted.
	if o.History.Latest().Made && cr.FirstLost(cr.Spec(known), cr.Spec(o.Live)) == nil {
		return o.Live, nil
	}
	return cr.WithSpec(o.Live, known), problem.Faults{
		problem.New(problem.Restored, "a write under another CRD has pruned its spec; nobody has edited that since, so the backup supplies it"),
	}
}

// traces returns the fields that someone has written, and that are gone although nobody
// has deleted them: pruning leaves a field in managedFields. Between its last two writes, the
// migrator alone owns what it has written to the status.
func traces(o Object, object *jsontree.Node, schemas ...*crd.Schema) []objpath.Path {
	absent := func(n *jsontree.Node) []objpath.Path {
		owners := ownersOf(n).At(n.Get("apiVersion").Text())
		return slices.Concat(owners.OfOthers(), owners.OfStatusWrite()).Absent(n)
	}
	var earlier []objpath.Path
	if latest := o.History.Latest(); latest != nil {
		earlier = absent(latest.Before)
	}
	standing := o.intrudersSinceBackup()
	return slices.DeleteFunc(absent(object), func(path objpath.Path) bool {
		hasAPlace := slices.ContainsFunc(schemas, func(s *crd.Schema) bool { return method.Keeps(s, path) })
		wasAbsent := slices.ContainsFunc(earlier, func(p objpath.Path) bool { return slices.Equal(p, path) })
		return !hasAPlace || wasAbsent || !standing.prune(path)
	})
}

// mayBePruned is false for an object that nobody has written while another CRD could stand.
func (r Run) mayBePruned(o Object) bool {
	if len(o.intrudersSinceBackup()) == 0 {
		return false
	}
	if latest := o.History.Latest(); latest != nil {
		return !cr.SameRevision(latest.Before, o.Live)
	}
	return !cr.UntouchedSince(o.Live, r.Since)
}

// prunedBeforeBackup reports whether an object that the run has not reached may have lost what the
// steps work on. A write prunes them all, so one that has only old fields has lost none.
func prunedBeforeBackup(o Object, steps method.StepPaths, old, next *crd.Schema) bool {
	if o.History.Latest() != nil || o.History.Verified {
		return false
	}
	onlyOld := len(newData(o.Live, old, next)) == 0
	lostInputs := slices.ContainsFunc(o.Intruders, func(in Intruder) bool {
		return slices.ContainsFunc(steps.Inputs, in.prunes) && (!onlyOld || !in.wouldPrune(o.Live, nil))
	})
	return lostInputs || hasEmptiedElement(o, steps)
}

// hasEmptiedElement reports whether an element of a list has the steps' fields in neither shape. It may
// have been written in the new one under the bridge, and inside an atomic list pruning leaves no trace.
func hasEmptiedElement(o Object, steps method.StepPaths) (found bool) {
	inEitherShape := slices.DeleteFunc(slices.Clone(steps.Written), func(path objpath.Path) bool { return slices.ContainsFunc(steps.Removed, path.Under) })
	for _, written := range inEitherShape {
		isNewField := !slices.ContainsFunc(steps.Inputs, written.Under)
		if !isNewField || !inList(written) || !intruders(o.Intruders).prune(written) {
			continue
		}
		elements := innermostElements(written)
		o.Live.Each(elements, func(_ objpath.Path, element *jsontree.Node) {
			has := func(path objpath.Path) bool { return path.Under(elements) && element.Find(path[len(elements):]) != nil }
			found = found || !slices.ContainsFunc(inEitherShape, has)
		})
	}
	return found
}

const (
	causeNoBackup = "it was written while a CRD stood that prunes the old fields or the new ones, and before the run had backed it up"
	causePruned   = " is gone or has changed, and it cannot be told whether by an edit or by a write under another CRD, which prunes it"
)

// prunedSince says why an object may have lost something to another CRD, or is "".
func (f Forward) prunedSince(o Object, object *jsontree.Node) string {
	if !f.Run.mayBePruned(o) {
		return ""
	}
	steps, old := f.Strategy.Steps, f.oldSchema(cr.Version(object))
	// The status is the live one: completing a change may fill the very field that was pruned.
	for _, path := range traces(o, cr.Assemble(object, object, o.Live), old, f.Target.Schema) {
		if !slices.ContainsFunc(steps.Removed, path.Under) {
			return path.String() + causePruned
		}
	}
	if prunedBeforeBackup(o, steps, old, f.Target.Schema) {
		return causeNoBackup
	}
	if path := f.departure(o, object); path != nil {
		return path.Pattern().String() + causePruned
	}
	return ""
}

// departure returns a path at which an object no longer gives what its backup gave, in a
// way that pruning could explain. It finds what leaves no trace, as inside an atomic list.
func (f Forward) departure(o Object, object *jsontree.Node) objpath.Path {
	latest := o.History.Latest()
	if latest == nil {
		return nil
	}
	input := object
	if !latest.Made && f.Strategy.OldDefaults != nil {
		input = f.fillGaps(object)
	}
	now, fault := f.runSteps(input)
	if fault != nil {
		return nil // which stops it anyway
	}
	now.before = object
	meant := latest.Meant()
	if again, fault := f.forObject(Object{Live: latest.Before}, latest.Before).runSteps(latest.Before); latest.After == nil && fault == nil {
		meant = again.after // a late write is backed up as it was seen
	}
	steps, standing := f.Strategy.Steps, o.intrudersSinceBackup()
	inputsPruned := slices.ContainsFunc(standing, func(in Intruder) bool {
		return slices.ContainsFunc(steps.Inputs, in.prunes) || in.wouldPrune(latest.Before, steps.Removed)
	})
	atRisk := func(path objpath.Path) bool {
		// Once the object is converted, only an old-shaped write brings an input back.
		// That leaves a trace, but not in a list.
		fromInputs := inputsPruned && (!latest.Made || inList(path)) && slices.ContainsFunc(steps.Changed, path.Overlaps)
		return fromInputs || standing.prune(path)
	}
	for _, d := range jsontree.Diff(cr.Without(meant, "metadata"), cr.Without(now.after, "metadata")) {
		if slices.ContainsFunc(f.unexplained(d, now, standing), atRisk) {
			return d.Path
		}
	}
	return nil
}

// unexplained returns the paths of a difference that need not be anyone's edit.
func (f Forward) unexplained(d jsontree.Change, now *conversion, standing intruders) []objpath.Path {
	switch {
	case d.Old == nil:
		return nil
	case d.Old.Is(jsontree.Array) && d.New.Is(jsontree.Array):
		// Someone has added or deleted elements. Those that are there have to be whole.
		fields := slices.Concat(leaves(d.Path, d.Old), f.Strategy.Steps.Destinations)
		return slices.DeleteFunc(fields, func(p objpath.Path) bool { return !p.Under(d.Path) || !inList(p) || !lacksSomewhere(now.after, p) })
	case d.New == nil || d.New.IsContainer():
		return leaves(d.Path, d.Old)
	}
	from, derived := now.origin(d.Path)
	if len(from) == 1 && !derived {
		if value := now.before.Find(from[0]); value != nil && !standing.haveDefault(from[0], value) {
			return nil // someone has written it
		}
	}
	return []objpath.Path{d.Path}
}
