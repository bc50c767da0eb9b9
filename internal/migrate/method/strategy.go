// Package method decides how a run gets from one CRD to another. It is pure: [Facts] are
// observations, a [Strategy] is a value that nobody changes, and new facts make a new one.
package method

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/hold"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	crdSpec    = apiextensionsv1.CustomResourceDefinitionSpec
	conversion = apiextensionsv1.CustomResourceConversion
)

// The methods, as a report names them.
const (
	None    = "none"
	Create  = "create"
	InPlace = "inPlace"
	Webhook = "webhook"
	// Move is for a CRD that stays as it is, while its objects go to another.
	Move = "move"
	// HostedWebhook is Webhook, where the run hosts that.
	HostedWebhook = "hostedWebhook"
)

// Observations are the facts that only the objects show.
type Observations struct {
	// LostVersions hold objects although the CRD no longer has them, as list errors showed.
	LostVersions []string
	// Private is true if the live CRD is the bridge of an earlier release, which serves no version of the kind's own.
	Private bool
	// WebhookDown is true if the live CRD's conversion webhook does not answer.
	WebhookDown bool
	// OwnersElsewhere is true if an object to write has a field owner at another version.
	OwnersElsewhere bool
	// ContentChanges is true if some object needs a write that only a bridge takes.
	ContentChanges bool
	// ReceivesEmits is true if some object's steps emit one of this kind.
	ReceivesEmits bool
	// StepsPending is true if some object has yet to go through a Migration within its old version.
	StepsPending bool
}

// Unreadable reports whether the objects could not be listed under the CRD that the run found.
func (o Observations) Unreadable() bool { return o.WebhookDown || o.Private || len(o.LostVersions) > 0 }

// Strategy is the way to the target: the new CRD, or for a rollback the old one.
type Strategy struct {
	Method string
	// Target is nil for the rollback of a CRD that the run created. Version is what it stores.
	Target  *definition
	Version string
	// OtherVersions are those besides Version in which objects may be stored.
	OtherVersions []string
	// UnconvertedVersions are those of OtherVersions that the target keeps, with another schema and no webhook.
	UnconvertedVersions []string
	// StoredVersions is the target's status.storedVersions. If nil, that stays as it is.
	StoredVersions []string

	// StepsFrom, if set, is the version whose steps run on every object, in place.
	StepsFrom string
	// Converts is true if the run itself takes objects across versions, with every version served and no webhook.
	Converts bool
	// Held are the fields that nobody else may change. Their paths have no list in them, and none is below another.
	Held []objpath.Path
	// ReusesNames is true if the steps give up a field's name and use it again, so that the shape of a new object cannot be told.
	ReusesNames bool

	// NeedsBridge is false where the live CRD can stand until the target replaces it.
	NeedsBridge bool
	// PermissiveSchema is true if the bridge has to accept both shapes.
	PermissiveSchema bool
	// NeedsWebhook is true if the run's writes call the conversion webhook of Conversion.
	NeedsWebhook bool
	// AwaitsWebhook is true if that may need time to answer: for its CA to be injected, or its Service to be routed.
	AwaitsWebhook bool
	// Conversion is that of the bridge.
	Conversion *conversion
	// ForceWrite is true if every object needs a write, changed or not.
	ForceWrite bool
	// ReadsArePruned is true if objects cannot be read in their true shape without the bridge.
	ReadsArePruned bool
	// ReadsAreConverted is true if the live webhook, which the bridge lacks, may show objects
	// in another shape than that in which the run will find them.
	ReadsAreConverted bool
	// CheckAgain is true if the objects have to be checked again under the bridge.
	CheckAgain bool
	// TargetApplied is true if the old CRD has the target's schema already.
	TargetApplied bool

	Steps StepPaths
	// OldDefaults holds, by version, the defaults that the bridge sheds.
	OldDefaults map[string]*crd.Schema

	kind      *engine.Kind
	old       *definition
	bridge    bridge.Bridge
	blindness blindness
}

// Unchanged returns the strategy for a CRD whose objects move to another CRD.
func Unchanged(c *definition) Strategy {
	return Strategy{Method: Move, Target: c, Version: crd.StorageVersion(c), old: c, bridge: bridge.Bridge{From: c, To: c}}
}

// Hosts reports whether the bridge calls a webhook in the run's own process.
func (s Strategy) Hosts() bool { return bridge.IsHosted(crdSpec{Conversion: s.Conversion}) }

// MethodName returns Method as a report has it.
func (s Strategy) MethodName() string {
	if s.Method == Webhook && s.Hosts() {
		return HostedWebhook
	}
	return s.Method
}

// NeedsHold is false where the run only replaces the CRD by one that has a place for every value.
func (s Strategy) NeedsHold() bool {
	return s.Method != Create && s.Method != Move && (s.NeedsBridge || s.ForceWrite || len(s.Held) > 0)
}

// HoldTerms returns what the hold refuses until the last pass.
func (s Strategy) HoldTerms() hold.Terms {
	terms := hold.Terms{Fields: s.Held, Scale: s.bridge.Scales(s.Held), Exceptions: hold.Exceptions{Creates: !s.ReusesNames && !s.Converts}}
	if bridge.HasWebhook(crdSpec{Conversion: s.Conversion}) {
		terms.Version = s.Version
	}
	if s.Converts {
		terms.Kept, terms.Frozen = bridge.StoredAsField, s.WritesBarRetreat()
	}
	return terms
}

// Leaving returns the versions that are served before the run, and not after it.
func (s Strategy) Leaving() []string { return bridge.Leaving(s.bridge.From, s.Target) }

// WebhookSource returns the CRD whose webhook the bridge has, or nil if the run hosts that.
// An injector has to go on giving it the CA of that CRD's choice.
func (s Strategy) WebhookSource() *definition {
	switch {
	case s.Hosts():
		return nil
	case bridge.HasWebhook(crdSpec{Conversion: s.Conversion}) && !sameConversion(s.Conversion, s.Target.Spec.Conversion):
		return s.bridge.From
	}
	return s.Target
}

// Route returns the Migrations from a version to the target's, if there are any.
func (s Strategy) Route(from string) []engine.Hop {
	if s.kind == nil {
		return nil
	}
	route, _ := s.kind.Route(from, s.Version) // no route is an answer too
	return route
}

// ConvertsTo reports whether the target still has a webhook convert objects to a version.
func (s Strategy) ConvertsTo(version string) bool {
	return bridge.HasWebhook(s.Target.Spec) && !s.Drops(version)
}

// Drops reports whether the target lacks a version.
func (s Strategy) Drops(version string) bool { return crd.Version(s.Target, version) == nil }

// ChangesWithin reports whether there are steps within the target's version.
func (s Strategy) ChangesWithin() bool { return s.Steps.AreWithin }

// BridgeSpec returns the bridge with a storage version, to replace live.
func (s Strategy) BridgeSpec(storage string, live *definition) crdSpec {
	return s.withInjectedCA(s.bridge.Served(storage, s.Conversion, s.PermissiveSchema), live)
}

// TargetSpec returns the target, to replace live.
func (s Strategy) TargetSpec(live *definition) crdSpec { return s.withInjectedCA(s.Target.Spec, live) }

// withInjectedCA falls back on the caBundle from before the run, which a bridge sheds if it has no webhook or a hosted one.
func (s Strategy) withInjectedCA(spec crdSpec, live *definition) crdSpec {
	if s.old == nil || bridge.HasLastingWebhook(live.Spec) {
		return spec
	}
	return bridge.WithCA(spec, s.old.Spec)
}

// Suspended names what clients have to do without while a served bridge stands.
func (s Strategy) Suspended() []string {
	if !s.NeedsBridge || !s.PermissiveSchema {
		return nil
	}
	return s.bridge.Suspended()
}

// CheckVersions returns the versions at which a live CRD lets objects be checked. Through a
// webhook there can be two: the input, which the Migrations' own rules are about, and the output.
func (s Strategy) CheckVersions(live *definition, bridged bool) (versions []string) {
	stored, converts := crd.ServedVersion(live), bridge.HasWebhook(live.Spec)
	if s.Method == Webhook {
		if len(s.Route(stored)) > 0 {
			versions = append(versions, stored)
		}
		if converts && bridge.Serves(live, s.Version) {
			versions = append(versions, s.Version)
		}
		return versions
	}
	if bridge.Serves(live, s.Version) && (converts || bridged) && !s.takesWebhookOff(live) {
		return []string{s.Version}
	}
	onlyOtherShape := stored != s.Version && converts && s.Method == InPlace && len(s.OtherVersions) == 0 && !s.Converts
	if stored == "" || onlyOtherShape {
		return nil
	}
	return []string{stored}
}

// takesWebhookOff reports whether objects change their version without the webhook that live has.
func (s Strategy) takesWebhookOff(live *definition) bool {
	changesVersion := len(s.OtherVersions) > 0 || s.Converts
	return changesVersion && bridge.HasLastingWebhook(live.Spec) && !bridge.HasWebhook(crdSpec{Conversion: s.Conversion})
}

// ViewVersion returns the older version at which objects are read as well, or "". It
// is the one that a rollback would store, or else one that managedFields may name.
func (s Strategy) ViewVersion(live *definition) string {
	if s.Method != Webhook {
		return ""
	}
	oldStorage := crd.StorageVersion(s.old)
	for _, name := range append([]string{oldStorage}, s.OtherVersions...) {
		onlyWebhookKnows := s.Drops(name) && len(s.Route(name)) == 0
		if name != s.Version && bridge.Serves(live, name) && (name == oldStorage || onlyWebhookKnows) {
			return name
		}
	}
	return ""
}

// WritesBarRetreat reports whether a write under the bridge may store an object in a version that is not that of
// its shape. The webhook of the CRD from before goes by that version, so that CRD could not be put back.
func (s Strategy) WritesBarRetreat() bool {
	return s.Converts && bridge.HasWebhook(s.bridge.From.Spec) && len(s.bridge.From.Status.StoredVersions) > 1
}
