package method

import (
	"cmp"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// RollbackFacts are what is known of the way back for one CRD.
type RollbackFacts struct {
	Record *journal.Record
	// Live is the CRD that this process found. Upgraded is the one that the run has installed, or a later one.
	Live, Upgraded *definition
	OldSchemas     *crd.Schemas
	UpgradedSchema *crd.Schema
	// Hops are the run's Migrations, from the old shape to the new. HopsAreKnown is false if the backup lacks
	// them, or only someone else's webhook has converted.
	Hops         []engine.Hop
	HopsAreKnown bool
	// HasEntries is true if the run may have written an object.
	HasEntries bool
	// Replaced is true if Live is not what the run left, and so may hide data.
	Replaced bool
	Observations
}

// DecideRollback returns the strategy whose target is the CRD from before a run.
func DecideRollback(f RollbackFacts) Strategy {
	if f.Record.Old == nil {
		return Strategy{Method: Create}
	}
	if f.Record.Stays {
		return Unchanged(f.Live)
	}
	target := *f.Record.Old
	if bridge.CABundle(f.Record.Target.Spec) == nil {
		target.Spec = bridge.SetCA(target.Spec, nil) // an injected one may have been renewed since
	}
	s := Strategy{
		Method: InPlace, Target: &target, Version: crd.StorageVersion(&target),
		Conversion: bridge.SetCA(f.Live.Spec, nil).Conversion, PermissiveSchema: true, old: f.Record.Old,
	}
	// The webhook may be long gone, so another storage version is restored without it.
	if f.changesStorage(s.Version) || f.Unreadable() || bridge.IsHosted(f.Live.Spec) {
		s.Converts, s.Conversion, s.StoredVersions, s.ForceWrite = true, noConversion(), target.Status.StoredVersions, true
	}
	s.Steps = f.stepPaths(s)
	old := f.OldSchemas.Get(crd.GroupKind(&target).WithVersion(s.Version))
	// The dropped values come back. Those of the status are left to the old operator, which may be running.
	returning := lacking(old, f.UpgradedSchema, []objpath.Path{objpath.Of("status")})
	s.Held = outermost(slices.Concat(s.Steps.Held, lacking(f.UpgradedSchema, old, nil), returning), f.Upgraded, &target)
	s.bridge = bridge.Bridge{
		From: f.unbridged(), To: &target, NoDefaults: true, Written: s.Steps.Written, Reveals: s.Converts,
		Versions: slices.Concat(crd.VersionNames(&target), f.Record.Versions, f.LostVersions),
	}
	s.ReadsArePruned = f.Replaced || s.Converts && !bridge.Reveals(f.Live) && len(f.Live.Status.StoredVersions) > 1 && !bridge.HasWebhook(f.Live.Spec)
	s.blindness = blindness{everywhere: s.ReadsArePruned}
	s.CheckAgain = s.ReadsArePruned || f.Unreadable()
	s.NeedsBridge = s.CheckAgain || s.Converts || f.ContentChanges || f.HasEntries
	return s
}

// unbridged returns the live CRD with the schemas that its versions have outside a run.
func (f RollbackFacts) unbridged() *definition {
	c := *f.Live
	c.Spec.Versions = slices.Clone(c.Spec.Versions)
	for i, live := range c.Spec.Versions {
		if own := cmp.Or(crd.Version(f.Upgraded, live.Name), crd.Version(f.Record.Old, live.Name)); own != nil {
			v := *own
			v.Served, v.Storage = live.Served || bridge.Serves(f.Record.Old, live.Name), live.Storage
			c.Spec.Versions[i] = v
		}
	}
	return &c
}

func (f RollbackFacts) changesStorage(version string) bool {
	isNew := func(name string) bool { return !slices.Contains(f.Record.Old.Status.StoredVersions, name) }
	wroteAnother := f.HasEntries && crd.StorageVersion(f.Record.Target) != version
	return bridge.Reveals(f.Live) || crd.StorageVersion(f.Live) != version || wroteAnother || slices.ContainsFunc(f.Live.Status.StoredVersions, isNew)
}

// stepPaths returns those of the run's steps, in both directions.
func (f RollbackFacts) stepPaths(s Strategy) (paths StepPaths) {
	for _, hop := range f.Hops {
		paths.add(effectsOf(hop, engine.Hop{Migration: hop.Migration, Backward: !hop.Backward}))
	}
	recorded := journal.ParsePaths(f.Record.Written)
	paths.Written = append(paths.Written, recorded...)
	if !f.HopsAreKnown {
		paths.Held = recorded
	}
	if !f.HopsAreKnown && s.Converts {
		paths.Written, paths.Held = []objpath.Path{{}}, topLevelFields([]*definition{f.Upgraded, s.Target})
	}
	paths.Held = outermost(paths.Held, f.Upgraded, s.Target)
	return paths
}

// Record returns what a resumed run and a rollback have to know of a strategy. since is
// the objects' resourceVersion before the run changed anything.
func (s Strategy) Record(since string) *journal.Record {
	return &journal.Record{
		Old: s.old, Target: s.Target, Since: since, Stays: s.Method == Move, Converts: s.Converts, Hosted: s.Hosts(),
		Loose: s.PermissiveSchema, Versions: s.OtherVersions, Written: journal.PrintPaths(s.Steps.Written),
	}
}

// IsBridge reports whether a CRD has the mark of an unfinished run, and the schemas that this has given it.
func IsBridge(c *definition) bool {
	mark, _ := marks.ReadRun(c.Annotations) // a damaged one tells nothing
	return mark != nil && mark.State != marks.Finished && (mark.Generation == c.Generation || mark.Schemas == history.Digest(c))
}
