package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// ReleaseWebhook is for a run that comes before its release. needs is true if the release's webhook can convert the objects,
// which would else be converted in place. canWait is true if they are safe under the target until then.
func (f Facts) ReleaseWebhook(targets *crd.Schemas) (needs, canWait bool, err error) {
	if f.Old == nil || f.Live == nil {
		return false, true, nil
	}
	before, err := Decide(f)
	if err != nil {
		return false, false, err
	}
	f.BeforeRelease = false
	after, err := Decide(f)
	if err != nil {
		return false, false, err
	}
	needs = before.Converts && after.Method == Webhook
	canWait = !after.Converts && !f.Returned && !f.hasStepsWithin() && f.keepsEveryVersion(targets)
	return needs, canWait, nil
}

// hasStepsWithin reports whether a Migration within a version has yet to run.
func (f Facts) hasStepsWithin() bool {
	kind := f.Kind()
	return kind != nil && slices.ContainsFunc(kind.Migrations[f.Included:], (*engine.Migration).Within)
}

// keepsEveryVersion reports whether the target serves what the old CRD does, with a place for each of its fields.
func (f Facts) keepsEveryVersion(targets *crd.Schemas) bool {
	for _, version := range crd.VersionNames(f.Old) {
		kind := crd.GroupKind(f.Old).WithVersion(version)
		if crd.Version(f.Target, version) == nil || len(lacking(f.OldSchemas.Get(kind), targets.Get(kind), nil)) > 0 {
			return false
		}
	}
	return len(bridge.Leaving(f.Old, f.Target)) == 0
}
