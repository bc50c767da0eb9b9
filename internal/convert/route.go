package convert

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// route is an object's way through the versions. Where no Migration leads, only its apiVersion
// changes, and validation tells whether the schemas allow that.
type route struct {
	// stepsFrom and stepsTo are empty if no Migration concerns it.
	stepsFrom, stepsTo string
	end                string
}

func (c *Converter) route(gvk schema.GroupVersionKind) route {
	kind, definition := c.Migrations.Kind(gvk.GroupKind()), crd.Find(c.CRDs, gvk.GroupKind())
	if kind == nil || definition != nil && !slices.Contains(kind.Versions(), gvk.Version) {
		end := c.servedFor(definition, gvk.Version)
		if kind != nil && slices.Contains(kind.Versions(), end) {
			return route{end, end, end}
		}
		return route{end: end}
	}
	to := kind.Latest()
	if c.To != "" && (slices.Contains(kind.Versions(), c.To) || !serves(definition, c.To)) {
		return route{gvk.Version, c.To, c.To}
	}
	return route{gvk.Version, to, c.servedFor(definition, to)}
}

func serves(c *apiextensionsv1.CustomResourceDefinition, version string) bool {
	return c != nil && apihelpers.HasServedCRDVersion(c, version)
}

// servedFor returns the version to write in place of one, which may be that itself. definition may be nil.
func (c *Converter) servedFor(definition *apiextensionsv1.CustomResourceDefinition, version string) string {
	if definition == nil {
		return version
	}
	for _, candidate := range slices.Concat([]string{c.To, version, crd.StorageVersion(definition)}, crd.VersionNames(definition)) {
		if serves(definition, candidate) {
			return candidate
		}
	}
	return version
}

// target returns the version that an object of this type is to have.
func (c *Converter) target(gvk schema.GroupVersionKind) string { return c.route(gvk).end }

// targetType returns the type that an object is to have, which is of another kind if it moves.
func (c *Converter) targetType(gvk schema.GroupVersionKind) schema.GroupVersionKind {
	if journey := c.journey(gvk); journey != nil {
		return journey.To
	}
	return gvk.GroupKind().WithVersion(c.target(gvk))
}

// targetSchema returns that of the type which an object is to have, or nil.
func (c *Converter) targetSchema(gvk schema.GroupVersionKind) *crd.Schema {
	return c.schemas.Get(c.targetType(gvk))
}

// hasOldVersion reports whether an object of a kind may need converting, whatever its version is.
func (c *Converter) hasOldVersion(gk schema.GroupKind) bool {
	if c.Migrations.Kind(gk) != nil || len(c.Migrations.MovesFrom(gk)) > 0 {
		return true
	}
	return slices.ContainsFunc(slices.Concat(c.OldCRDs, c.CRDs), func(definition *apiextensionsv1.CustomResourceDefinition) bool {
		isOld := func(version string) bool { return !c.isCurrent(gk.WithVersion(version)) }
		return crd.GroupKind(definition) == gk && slices.ContainsFunc(crd.VersionNames(definition), isOld)
	})
}

// isCurrent reports whether there is nothing that could change an object of this type.
func (c *Converter) isCurrent(gvk schema.GroupVersionKind) bool {
	return c.journey(gvk) == nil && c.target(gvk) == gvk.Version && len(c.steps[gvk]) == 0
}

// labelled returns the object's value at a version. It shares all but its top level.
func (o *object) labelled(value *jsontree.Node, version string) *jsontree.Node {
	value = jsontree.NewObject(slices.Clone(value.Members())...)
	value.Set("apiVersion", jsontree.NewString(o.gvk.GroupKind().WithVersion(version).GroupVersion().String()))
	return value
}

// noteRelabelling says so if a webhook may do more to an object than change its apiVersion.
func (o *object) noteRelabelling() {
	r := o.route(o.gvk)
	isRelabelled := r.end != o.gvk.Version && (r.stepsFrom != o.gvk.Version || r.stepsTo != r.end)
	hasWebhook := func(crds []*apiextensionsv1.CustomResourceDefinition) bool {
		c := crd.Find(crds, o.gvk.GroupKind())
		return c != nil && c.Spec.Conversion != nil && c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	}
	if isRelabelled && o.journey(o.gvk) == nil && (hasWebhook(o.CRDs) || hasWebhook(o.OldCRDs)) {
		o.note(Ambiguous, nil, "no Migration leads to %s, so only the apiVersion changes; the CRD's conversion webhook may do more: compare with what kubectl get shows", r.end)
	}
}
