package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/objpath"
)

// RollbackFacts are what is known of the way back for one CRD.
type RollbackFacts struct {
	Record *journal.Record
	// Live is the CRD that this process found.
	Live       *definition
	OldSchemas *crd.Schemas
	// OriginalVersions are those in which the objects of the backup were stored.
	OriginalVersions []string
	// Replaced is true if Live is not what the run left, and so may hide data.
	Replaced bool
	// Hosted is the webhook that the run can host, or nil.
	Hosted *conversion
	Observations
}

// DecideRollback returns the strategy whose target is the CRD from before a run.
func DecideRollback(f RollbackFacts) Strategy {
	if f.Record.Old == nil {
		return Strategy{Method: Create}
	}
	if f.Record.Stays {
		return Stay(f.Live)
	}
	target := *f.Record.Old
	if bridge.CABundle(f.Record.Target.Spec) == nil {
		target.Spec = bridge.SetCA(target.Spec, nil) // an injected one may have been renewed since
	}
	version := crd.StorageVersion(&target)
	earlier := slices.DeleteFunc(slices.Clone(f.OriginalVersions), func(name string) bool { return name == version })
	s := Strategy{
		Method: InPlace, Target: &target, Version: version, StorageOrder: append(earlier, version),
		Conversion: bridge.SetCA(f.Live.Spec, nil).Conversion, PermissiveSchema: true, Steps: f.stepPaths(), old: f.Record.Old,
	}
	// The webhook may be long gone, so another storage version is restored under a private bridge.
	if f.changesStorage(version) || f.Unreadable() || bridge.IsHosted(f.Live.Spec) {
		s.Method, s.StoredVersions, s.ForceWrite = Private, target.Status.StoredVersions, true
		s.ReadOnly, s.Conversion = f.keepsServing()
		s.AwaitsWebhook = s.Hosts()
	}
	s.bridge = bridge.Bridge{
		From: f.Live, To: &target, NoDefaults: true, Written: s.Steps.Written,
		Versions: slices.Concat(crd.VersionNames(&target), f.Record.Versions, f.OriginalVersions, f.LostVersions),
	}
	s.ReadsArePruned, s.blindness = f.Replaced, blindness{everywhere: f.Replaced}
	// An edit that comes between the check and a private bridge must not end in an outage.
	s.CheckAgain = s.ReadsArePruned || s.Method == Private
	s.NeedsBridge = s.CheckAgain || f.ContentChanges || len(f.OriginalVersions) > 0
	return s
}

// keepsServing reports whether the private bridge is a read-only one, and returns its webhook,
// if it has one. With that no client reads a wrong shape, so mere doubt is reason enough.
func (f RollbackFacts) keepsServing() (bool, *conversion) {
	if f.Hosted != nil && !f.HostUnreachable && f.Dependents != NoDependents {
		return true, f.Hosted
	}
	return f.Dependents == HasDependents || bridge.IsReadOnly(f.Live) && !bridge.IsHosted(f.Live.Spec), nil
}

func (f RollbackFacts) changesStorage(version string) bool {
	isOther := func(name string) bool { return name != version }
	isNew := func(name string) bool { return !slices.Contains(f.Record.Old.Status.StoredVersions, name) }
	wroteObjects := len(f.OriginalVersions) > 0
	return bridge.IsPrivate(f.Live) || isOther(crd.StorageVersion(f.Live)) ||
		slices.ContainsFunc(f.OriginalVersions, isOther) || slices.ContainsFunc(f.Live.Status.StoredVersions, isNew) ||
		wroteObjects && isOther(crd.StorageVersion(f.Record.Target))
}

// stepPaths returns what the backup tells of the steps.
func (f RollbackFacts) stepPaths() (paths StepPaths) {
	paths.Written, paths.Removed = parsePaths(f.Record.Written), parsePaths(f.Record.Removed)
	paths.Inputs = keptBy(f.Record.Old, f.OldSchemas, paths.Written)
	for _, rename := range f.Record.Renames {
		from, fromErr := objpath.Parse(rename.From)
		to, toErr := objpath.Parse(rename.To)
		if fromErr == nil && toErr == nil {
			paths.Renames = append(paths.Renames, Rename{from, to})
		}
	}
	return paths
}

// Record returns what a resumed run and a rollback have to know of a strategy. since is
// the objects' resourceVersion before the run changed anything.
func (s Strategy) Record(since string) *journal.Record {
	record := &journal.Record{Old: s.old, Target: s.Target, Since: since, Stays: s.Method == Move, Private: s.Method == Private, Hosted: s.Hosts(), Loose: s.PermissiveSchema, Versions: s.OtherVersions}
	record.Written, record.Removed = printPaths(s.Steps.Written), printPaths(s.Steps.Removed)
	for _, rename := range s.Steps.Renames {
		record.Renames = append(record.Renames, journal.Rename{From: rename.From.String(), To: rename.To.String()})
	}
	return record
}

func printPaths(paths []objpath.Path) (texts []string) {
	for _, path := range paths {
		texts = append(texts, path.String())
	}
	return texts
}

func parsePaths(texts []string) (paths []objpath.Path) {
	for _, text := range texts {
		if path, err := objpath.Parse(text); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
