package migrations

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
)

// The methods, as CRDReport names them.
const (
	methodNone    = "none"
	methodCreate  = "create"
	methodInPlace = "inPlace"
	methodWebhook = "webhook"
	methodPrivate = "privateVersion"
)

// strategy is how a job gets from the old CRD to the target.
type strategy struct {
	method string
	// others are the versions besides the target's in which objects may be stored.
	others []string
	// lost are those of them that the old CRD no longer has, as list errors showed.
	lost []string
	// conversion is the bridge's.
	conversion *apiextensionsv1.CustomResourceConversion
	// webhookDown is true if the old CRD's conversion webhook does not answer.
	webhookDown bool
	// ownedElsewhere is true if an object to write has a field owner at another version.
	ownedElsewhere bool
	// loose is true if the bridge has to accept both shapes.
	loose bool
	// touch is true if every object needs a write, changed or not.
	touch bool
	// recheck is true if the objects have to be checked again under the bridge.
	recheck bool
	// blurred is true if, until then, they cannot be read in their true shape.
	blurred bool

	// applied is true if the old CRD has the target's schema already.
	applied bool

	steps       stepPaths
	oldSchemas  *crd.Schemas
	oldDefaults *crd.Schema
}

// decide chooses the strategy. It is called again as the check learns more.
func (j *job) decide() (err error) {
	if j.old == nil {
		j.method = methodCreate
		return nil
	}
	j.others = j.otherVersions()
	j.method, j.conversion = j.chooseMethod()
	if j.oldSchemas == nil {
		if j.oldSchemas, err = crd.NewSchemas([]*definition{j.old}); err != nil {
			return err
		}
	}
	j.applied = bridge.SameSchema(crd.Version(j.old, j.version), crd.Version(j.target, j.version))
	j.steps = j.findStepPaths()
	if j.oldDefaults, err = j.bridge().OldDefaults(); err != nil {
		return err
	}
	converting := len(j.others) > 0
	j.touch = converting && j.method != methodPrivate || j.bridge().DefaultChanges()
	j.loose = j.loose || j.steps.hidesData || len(j.lost) > 0 || converting && j.schemasDiffer()
	// Without a webhook, reading at one version prunes what is stored in another.
	mixed := !hasWebhook(j.old.Spec) && converting && (len(j.others) > 1 || j.others[0] != crd.StorageVersion(j.old))
	newConversion := j.method == methodWebhook &&
		(!serves(j.old, j.version) || !sameButCA(crdSpec{Conversion: j.conversion}, crdSpec{Conversion: j.old.Spec.Conversion}))
	j.blurred = mixed && (j.method != methodInPlace || j.loose) && !isPrivate(j.live)
	// A resumed run may find the target in place, or whatever else someone has applied.
	if j.record != nil && !sameButCA(j.live.Spec, j.old.Spec) && !j.has(j.bridgeSpec(crd.StorageVersion(j.live))) {
		j.blurred, j.loose = true, true
	}
	j.recheck = j.blurred || newConversion || j.unreadable || len(j.steps.blindWrites) > 0
	return nil
}

func (j *job) otherVersions() []string {
	others := slices.Concat(j.old.Status.StoredVersions, j.live.Status.StoredVersions, j.lost)
	if j.record != nil {
		others = append(others, j.record.Versions...)
	}
	// storedVersions may have been trimmed too early. Only a finished run proves otherwise.
	// The proof is also set aside where the field owners at other versions need converting.
	leaving := hasWebhook(j.old.Spec) && slices.ContainsFunc(crd.VersionNames(j.old), j.isGone)
	if j.finished == nil || j.finished.StoredAs != j.version || leaving || j.webhookDown {
		for _, name := range crd.VersionNames(j.old) {
			if route := j.route(name); hasWebhook(j.old.Spec) || len(route) == 0 || !route[0].Backward {
				others = append(others, name)
			}
		}
	}
	slices.Sort(others)
	return slices.DeleteFunc(slices.Compact(others), func(name string) bool { return name == j.version || name == marks.PrivateVersion })
}

// route returns the Migrations from a version to the target's, if there are any.
func (j *job) route(from string) []engine.Hop {
	if j.kind == nil {
		return nil
	}
	route, _ := j.kind.Route(from, j.version) // no route is an answer too
	return route
}

func (j *job) chooseMethod() (string, *apiextensionsv1.CustomResourceConversion) {
	var routed, emits bool
	for _, name := range j.others {
		for _, hop := range j.route(name) {
			routed, emits = true, emits || hop.Emits() != nil
		}
	}
	// The webhook in place is known to run, but knows only the versions in place.
	var webhook *apiextensionsv1.CustomResourceConversion
	switch {
	case j.m.WithoutWebhook:
	case j.serviceConversion() != nil:
		webhook = j.serviceConversion()
	case hasWebhook(j.old.Spec) && crd.Version(j.old, j.version) != nil && !j.webhookDown:
		webhook = setCA(j.old.Spec, nil).Conversion // whatever is injected by then stays
	case hasWebhook(j.target.Spec):
		webhook = j.target.Spec.Conversion
	}
	switch {
	case len(j.others) == 0:
		return methodInPlace, setCA(j.old.Spec, nil).Conversion
	case j.record != nil && j.record.Private, routed && (webhook == nil || emits):
		return methodPrivate, nil
	case webhook != nil:
		return methodWebhook, webhook
	}
	// No conversion at all: a write only changes the apiVersion.
	return methodInPlace, &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
}

// schemasDiffer reports whether the target's schemas could hide or refuse something
// that the old ones show.
func (j *job) schemasDiffer() bool {
	for _, name := range append([]string{j.version}, j.others...) {
		old, next := crd.Version(j.old, name), crd.Version(j.target, name)
		if old != nil && next != nil && !bridge.SameSchema(old, next) {
			return true
		}
		if j.method == methodInPlace && old != nil && !bridge.SameSchema(old, crd.Version(j.target, j.version)) {
			return true
		}
	}
	return false
}

func (j *job) bridge() bridge.Bridge {
	return bridge.Bridge{From: j.old, To: j.target, Versions: j.others, Written: j.steps.written}
}

// needsBridge is false where the old CRD can stand until the target replaces it.
func (j *job) needsBridge() bool {
	return j.method != methodCreate && (j.loose || len(j.others) > 0 || !serves(j.old, j.version))
}

// needsWebhook reports whether the run's writes call a conversion webhook. The API
// server converts an object to the version of each of its field owners.
func (j *job) needsWebhook() bool {
	return j.method == methodWebhook || j.method == methodInPlace && j.ownedElsewhere && hasWebhook(crdSpec{Conversion: j.conversion})
}

func (j *job) acceptsBothShapes() bool { return j.loose || j.method == methodPrivate }

func (j *job) bridgeSpec(storage string) crdSpec {
	if j.method == methodPrivate {
		return j.bridge().Private(storage)
	}
	return j.bridge().Served(storage, j.conversion, j.loose)
}
