package method

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// method takes the first way across versions that will do: with no conversion, through a webhook that
// is there, through one that the run hosts, or in place by the Migrations, which converts says.
func (f Facts) method(s Strategy) (name string, _ *conversion, converts bool) {
	webhook := f.webhook(s)
	switch {
	case len(s.OtherVersions) == 0:
		return InPlace, f.oldConversion(), false
	case s.StepsFrom != "":
		return InPlace, noConversion(), false
	case f.hasConverted(), s.isRouted() && (webhook == nil || s.routeEmits()):
		return InPlace, noConversion(), true
	case webhook != nil:
		return Webhook, webhook, false
	}
	return InPlace, noConversion(), false
}

// noConversion returns that under which a write only changes the apiVersion.
func noConversion() *conversion { return &conversion{Strategy: apiextensionsv1.NoneConverter} }

// hasConverted is true once the stored version of an object need not be that of its shape, which no webhook could take.
func (f Facts) hasConverted() bool { return f.Resumed != nil && f.Resumed.Converts }

// isRouted reports whether any object may have to go through a Migration across versions.
func (s Strategy) isRouted() bool {
	return slices.ContainsFunc(s.OtherVersions, func(name string) bool { return len(s.Route(name)) > 0 })
}

func (s Strategy) routeEmits() bool {
	return slices.ContainsFunc(s.OtherVersions, func(name string) bool {
		return slices.ContainsFunc(s.Route(name), func(hop engine.Hop) bool { return hop.Emits() != nil })
	})
}

// oldConversion leaves out the caBundle, so that whatever is injected by then stays.
func (f Facts) oldConversion() *conversion { return bridge.SetCA(f.Old.Spec, nil).Conversion }

// webhook returns the one that the run can use, or nil.
func (f Facts) webhook(s Strategy) *conversion {
	// The webhook in place is known to run, but knows only the versions in place.
	oldWillDo := bridge.HasLastingWebhook(f.Old.Spec) && crd.Version(f.Old, s.Version) != nil && !f.WebhookDown
	// It may also be too old for the new shape.
	mayBeTooOld := f.WebhookAge() > 0
	needsAnother := !oldWillDo || f.WebhookStops || mayBeTooOld
	switch {
	case f.WithoutWebhook:
		return nil
	case f.Named != nil:
		return f.Named
	case f.canHost(s) && needsAnother:
		return f.Hosted
	case f.BeforeRelease && s.isRouted() && needsAnother:
		return nil
	case mayBeTooOld && bridge.HasWebhook(f.Target.Spec) && !history.SharesWebhook(f.Old, f.Target):
		return f.Target.Spec.Conversion
	case oldWillDo:
		return f.oldConversion()
	case f.Hosted != nil && s.isRouted():
		return nil // whoever offers to host does not count on the target's webhook being up
	case bridge.HasWebhook(f.Target.Spec):
		return f.Target.Spec.Conversion
	}
	return nil
}

// canHost reports whether the Migrations alone can do all that the API server may ask of a webhook.
func (f Facts) canHost(s Strategy) bool {
	if f.Hosted == nil || !s.isRouted() || f.StepsPending {
		return false
	}
	oldStorage := crd.StorageVersion(f.Old)
	for _, name := range slices.Concat(f.Old.Status.StoredVersions, f.LostVersions) {
		_, err := s.kind.Route(name, s.Version)
		// A webhook takes an object to be in its version's latest shape. The check tells whether those
		// at the version at which it reads them are, and the rewrite sees to those at the target's.
		mayBeOlder := name != oldStorage && name != s.Version && len(s.kind.Pending(name, name)) > 0
		if err != nil || mayBeOlder {
			return false
		}
	}
	onlyOldWebhookKnows := func(name string) bool { return bridge.Serves(f.Old, name) && !s.reaches(name) }
	return !bridge.HasWebhook(f.Old.Spec) || !slices.ContainsFunc(crd.VersionNames(f.Old), onlyOldWebhookKnows)
}

func (s Strategy) reaches(version string) bool {
	return version == s.Version || len(s.Route(version)) > 0
}

// Aliases returns, for each old version from which no Migration leads, the one whose shape it
// has had so far. It is for a hosted webhook.
func (s Strategy) Aliases() map[string]string {
	aliases := map[string]string{}
	for _, name := range crd.VersionNames(s.old) {
		if !s.reaches(name) {
			aliases[name] = crd.StorageVersion(s.old)
		}
	}
	return aliases
}

// ShapeOf returns the version whose paths a field owner at some version has. Where no webhook
// and no Migration tells a version apart, that is the one in which objects were stored.
func (s Strategy) ShapeOf(version string) string {
	if s.reaches(version) || s.ConvertsTo(version) || bridge.HasWebhook(s.old.Spec) {
		return version
	}
	return crd.StorageVersion(s.old)
}

func (f Facts) conversionIsNew(s Strategy) bool {
	return s.Method == Webhook && (!bridge.Serves(f.Old, s.Version) || !sameConversion(s.Conversion, f.Old.Spec.Conversion))
}

func sameConversion(a, b *conversion) bool {
	return bridge.SameButCA(crdSpec{Conversion: a}, crdSpec{Conversion: b})
}

// NewWebhook returns the lasting webhook that the run is the first to call, or nil.
func (s Strategy) NewWebhook() *apiextensionsv1.WebhookClientConfig {
	if s.Method != Webhook || s.Hosts() || sameConversion(s.Conversion, s.old.Spec.Conversion) {
		return nil
	}
	return bridge.WithCA(crdSpec{Conversion: s.Conversion}, crdSpec{}).Conversion.Webhook.ClientConfig // with no placeholder
}

// CanDoWithoutWebhook reports whether the run has another way if the live webhook is down.
func (f Facts) CanDoWithoutWebhook(s Strategy) bool {
	targetConverts := bridge.HasWebhook(f.Target.Spec)
	if f.Deferred || f.Named != nil || targetConverts && !sameConversion(f.Target.Spec.Conversion, f.Old.Spec.Conversion) {
		return true
	}
	// With no Migration, only the caller can say that the webhook has changed nothing but the apiVersion.
	if f.WithoutWebhook && !targetConverts {
		return true
	}
	routed := slices.ContainsFunc(crd.VersionNames(f.Old), func(name string) bool { return len(s.Route(name)) > 0 })
	return routed && (s.Converts || f.CanReplaceWebhook() || f.WithoutWebhook || !targetConverts)
}

// CanReplaceWebhook reports whether the run converts by itself where no webhook is at work, and does not wait for the target's.
func (f Facts) CanReplaceWebhook() bool { return f.Hosted != nil || f.BeforeRelease }
