package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// StepPaths is what a run has to know of the steps before it sees an object.
type StepPaths struct {
	// Written is changed by the steps that the run itself takes, and Changed by any, a webhook's too.
	Written, Changed []objpath.Path
	// Held is what the run's own steps read or write, apart from the fields that they only drop, which are in Dropped.
	Held, Dropped []objpath.Path
	// Sources is where moves take values from.
	Sources []objpath.Path
	// AreWithin is true if some of the run's own steps change an object that is at the target's version.
	AreWithin bool
	// HidesData is true if the old CRD would hide a field that a step names. Either
	// the field is long gone, or the new CRD was applied first and etcd still has it.
	HidesData bool
	// BlindWrites is changed by a Migration that needs the value of such a field.
	BlindWrites []objpath.Path
}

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
	var across []engine.Hop
	for _, name := range s.OtherVersions {
		hops, _ := s.kind.Plan(name, s.Version) // no route has no steps
		across = append(across, hops...)
	}
	for _, e := range effectsOf(slices.Concat(within, across)...) {
		paths.Changed = append(paths.Changed, e.Writes()...)
		if e.Input == engine.Takes {
			paths.Sources = append(paths.Sources, e.Path)
		}
	}
	paths.add(effectsOf(within...))
	paths.AreWithin = len(paths.Written) > 0 || s.StepsFrom != ""
	if s.Method == InPlace {
		paths.add(effectsOf(across...))
	} else { // a bridge that takes both shapes lets anyone write what the webhook drops
		var converted StepPaths
		converted.add(effectsOf(across...))
		paths.Dropped = append(paths.Dropped, converted.Dropped...)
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
		if blind {
			paths.HidesData = true
			paths.BlindWrites = append(paths.BlindWrites, written...)
		}
	}
	return paths
}

// add takes in steps that the run itself takes.
func (p *StepPaths) add(effects []engine.Effect) {
	for _, e := range effects {
		p.Written, p.Held = append(p.Written, e.Writes()...), append(p.Held, e.Reads...)
		switch {
		case e.Output == engine.Opaque: // what a Go function reads is not known
			p.Held = append(p.Held, objpath.Path{})
		case e.Input == engine.Drops:
			p.Dropped = append(p.Dropped, e.Path)
		case e.Input == engine.Ignores:
			p.Held = append(p.Held, e.Writes()...)
		default:
			p.Held = append(append(p.Held, e.Path), e.Writes()...)
		}
	}
}
