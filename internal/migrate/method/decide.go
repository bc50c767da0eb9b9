package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// Facts are what is known of one CRD's upgrade.
type Facts struct {
	// Old is the CRD before the run, also if that is resumed, and Live is the one that this
	// process found. Old is nil if there was none.
	Old, Live, Target *definition
	OldSchemas        *crd.Schemas
	TargetSchema      *crd.Schema
	// Migrations may be nil.
	Migrations *engine.Set
	// Included is the age of the kind's history that Old includes. Proven is that which a finished
	// run has left all objects at, if the CRD has stood as it was since.
	Included, Proven int
	// Returned is true if Old has no place for what an earlier run has migrated.
	Returned bool
	// LastRun is the mark of an earlier run that finished, and Resumed the record of one that did not.
	LastRun *marks.Run
	Resumed *journal.Record
	// Named is the lasting webhook that the caller names, and Hosted the one that the run
	// can host. At most one of them is set.
	Named, Hosted  *conversion
	WithoutWebhook bool
	// BeforeRelease is true if the release's own webhook is installed only after the run.
	BeforeRelease bool
	// Deferred is true if this process only installs the target, and the post hook rewrites the objects.
	Deferred bool
	// WebhookStops is true if the run stops the operator that serves Old's webhook.
	WebhookStops bool
	Observations
}

// Kind returns the Migrations as they are for the objects of Old, or nil.
func (f Facts) Kind() *engine.Kind {
	return f.Migrations.Kind(crd.GroupKind(f.Target)).Including(f.Included)
}

// WebhookAge is above zero if Old's webhook has to know of a Migration that Old does not include.
func (f Facts) WebhookAge() int { return history.WebhookAge(f.Kind(), f.Old) }

// Decide returns the strategy for an upgrade.
func Decide(f Facts) (s Strategy, err error) {
	version := crd.StorageVersion(f.Target)
	s = Strategy{
		Method: Create, Target: f.Target, Version: version, StoredVersions: []string{version},
		kind: f.Kind().Including(f.Proven), old: f.Old,
	}
	if f.Old == nil {
		return s, nil
	}
	s.OtherVersions = f.otherVersions(s)
	s.UnconvertedVersions = slices.DeleteFunc(slices.Clone(s.OtherVersions), func(name string) bool {
		return s.Drops(name) || s.ConvertsTo(name) || bridge.SameSchema(crd.Version(f.Target, name), crd.Version(f.Target, version))
	})
	s.StepsFrom = f.unambiguousSource(s)
	s.Method, s.Conversion, s.Converts = f.method(s)
	s.AwaitsWebhook = f.Named != nil || s.Hosts() || f.conversionIsNew(s) && bridge.CABundle(crdSpec{Conversion: s.Conversion}) == nil
	s.TargetApplied = bridge.SameSchema(crd.Version(crd.Contracted(f.Old), version), crd.Version(crd.Contracted(f.Target), version))
	s.Steps = f.stepPaths(s)
	s.bridge = bridge.Bridge{From: f.Old, To: f.Target, Versions: s.OtherVersions, Written: s.Steps.Written, Reveals: s.Converts}
	if s.OldDefaults, err = s.oldDefaults(); err != nil {
		return s, err
	}
	converting := len(s.OtherVersions) > 0
	s.Held = f.held(s)
	s.ReusesNames = s.kind != nil && f.Kind().Settled().Included() > f.Included
	s.ForceWrite = converting || s.bridge.DefaultChanges()

	schemasHide := s.Steps.HidesData || len(f.LostVersions) > 0 || converting && f.schemasDiffer(s)
	wasPermissive := f.Resumed != nil && f.Resumed.Loose
	// An emitted object is written in the new shape, before the target is in.
	writesNewShape := f.ContentChanges || f.ReceivesEmits && !s.TargetApplied
	s.PermissiveSchema = schemasHide || wasPermissive || writesNewShape || s.Converts
	s.ReadsArePruned = f.mixesVersions(s) && (s.Method != InPlace || s.Converts || schemasHide || wasPermissive)
	s.blindness = f.blindness(s)
	if f.bridgeIsGone(s) || f.Returned {
		s.PermissiveSchema, s.ReadsArePruned, s.blindness = true, true, blindness{everywhere: true}
	}
	s.ReadsAreConverted = s.takesWebhookOff(f.Live) && !f.storesOnlyWhatItShows(s)
	s.CheckAgain = s.ReadsArePruned || s.ReadsAreConverted || f.conversionIsNew(s) || f.Unreadable() || len(s.Steps.BlindWrites) > 0 ||
		len(s.CheckVersions(f.Live, false)) == 0
	s.NeedsBridge = s.PermissiveSchema || converting || !bridge.Serves(f.Old, version)
	// The API server converts an object to the version of each of its field owners.
	s.NeedsWebhook = s.Method == Webhook || s.Method == InPlace && f.OwnersElsewhere && bridge.HasWebhook(crdSpec{Conversion: s.Conversion})
	return s, nil
}

func (s Strategy) oldDefaults() (map[string]*crd.Schema, error) {
	versions, all := []string{s.Version}, map[string]*crd.Schema{}
	if s.Converts {
		versions = append(versions, s.OtherVersions...)
	}
	for _, version := range versions {
		defaults, err := s.bridge.OldDefaults(version)
		if err != nil {
			return nil, err
		}
		all[version] = defaults
	}
	return all, nil
}

func (f Facts) otherVersions(s Strategy) []string {
	others := slices.Concat(f.Old.Status.StoredVersions, f.Live.Status.StoredVersions, f.LostVersions)
	if f.Resumed != nil {
		others = append(others, f.Resumed.Versions...)
	}
	// storedVersions may have been trimmed too early. Only a finished run proves otherwise.
	// The proof is also set aside where the field owners at other versions need converting.
	converts := bridge.HasWebhook(f.Old.Spec)
	proven := f.LastRun != nil && f.LastRun.StoredAs == s.Version
	versionLeaves := converts && slices.ContainsFunc(crd.VersionNames(f.Old), s.Drops)
	if !proven || versionLeaves || f.WebhookDown || f.WebhookAge() > 0 {
		for _, name := range crd.VersionNames(f.Old) {
			if route := s.Route(name); converts || len(route) == 0 || !route[0].Backward {
				others = append(others, name)
			}
		}
	}
	slices.Sort(others)
	return slices.DeleteFunc(slices.Compact(others), func(name string) bool { return name == s.Version || name == marks.PrivateVersion })
}

// schemasDiffer reports whether the target's schemas could hide or refuse something
// that the old ones show.
func (f Facts) schemasDiffer(s Strategy) bool {
	for _, name := range append([]string{s.Version}, s.OtherVersions...) {
		old, next := crd.Version(f.Old, name), crd.Version(f.Target, name)
		if old != nil && next != nil && !bridge.SameSchema(old, next) {
			return true
		}
		if s.Method == InPlace && old != nil && !bridge.SameSchema(old, crd.Version(f.Target, s.Version)) {
			return true
		}
	}
	return false
}

// mixesVersions reports whether objects are read at one version although they may be stored
// in another. Without a webhook, that prunes them.
func (f Facts) mixesVersions(s Strategy) bool {
	if len(s.OtherVersions) == 0 || bridge.HasWebhook(f.Old.Spec) || bridge.Reveals(f.Live) {
		return false
	}
	return !slices.Equal(s.OtherVersions, []string{crd.StorageVersion(f.Old)})
}

// storesOnlyWhatItShows reports whether all objects are stored in the version at which the check reads them.
func (f Facts) storesOnlyWhatItShows(s Strategy) bool {
	shown := []string{crd.ServedVersion(f.Live)}
	return slices.Equal(s.OtherVersions, shown) && slices.Equal(f.Live.Status.StoredVersions, shown)
}

// bridgeIsGone reports whether a resumed run finds the target in place of its bridge, or
// whatever someone else has applied.
func (f Facts) bridgeIsGone(s Strategy) bool {
	if f.Resumed == nil || f.Live.Generation == f.Old.Generation {
		return false
	}
	own := s.BridgeSpec(crd.StorageVersion(f.Live), f.Live)
	if bridge.IsHosted(f.Live.Spec) && s.Hosts() {
		own.Conversion = f.Live.Spec.Conversion // each process has an address of its own
	}
	return !bridge.SameButCA(f.Live.Spec, own)
}
