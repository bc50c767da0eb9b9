package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// unambiguousSource returns a version whose steps can run on every object, whichever version
// it is stored in and whether or not they have run before. It is "" if there is none.
func (f Facts) unambiguousSource(s Strategy) (source string) {
	// With a webhook there is a stash, which only that can read.
	if !s.isRouted() || f.hasConverted() || bridge.HasWebhook(f.Old.Spec) || bridge.HasWebhook(f.Target.Spec) {
		return ""
	}
	source = slices.MaxFunc(s.OtherVersions, func(a, b string) int { return len(s.Route(a)) - len(s.Route(b)) })
	for _, name := range s.OtherVersions {
		isOnTheWay := slices.ContainsFunc(s.Route(source), func(hop engine.Hop) bool { return hop.Source() == name })
		if !isOnTheWay {
			return ""
		}
	}
	plan, _ := s.kind.Plan(source, s.Version) // it has a route
	within, _ := s.kind.Plan(s.Version, s.Version)
	hops := slices.DeleteFunc(plan, func(hop engine.Hop) bool { return hop.Within() && hop.From == s.Version })
	for i, hop := range hops {
		for _, e := range effectsOf(hop) {
			if !f.isUnambiguous(e, hops[i:]) || e.Writes() != nil && slices.ContainsFunc(effectsOf(within...), touches(e.Path)) {
				return ""
			}
		}
	}
	return source
}

// isUnambiguous reports whether a step leaves alone an object that is further along. rest
// starts with the step's own Migration.
func (f Facts) isUnambiguous(e engine.Effect, rest []engine.Hop) bool {
	oldSchemaOf := func(hop engine.Hop) *crd.Schema {
		return f.OldSchemas.Get(crd.GroupKind(f.Old).WithVersion(hop.Target()))
	}
	switch {
	case e.Conditional:
		return false
	case e.Input == engine.Drops:
		isUsedAgain := slices.ContainsFunc(rest, func(hop engine.Hop) bool { return !hop.Within() && oldSchemaOf(hop).Keeps(e.Path) })
		return !isUsedAgain && !f.TargetSchema.Keeps(e.Path)
	case e.Output == engine.Filler:
		// At a later version, someone may have left the field out on purpose.
		return !slices.ContainsFunc(rest, func(hop engine.Hop) bool { return oldSchemaOf(hop) != nil })
	}
	return e.Output == engine.Declared || e.Output == engine.Steps
}

// touches returns a test for the steps that read or write a path.
func touches(path objpath.Path) func(engine.Effect) bool {
	return func(e engine.Effect) bool {
		return slices.ContainsFunc(slices.Concat(e.Writes(), e.Reads), path.Overlaps)
	}
}
