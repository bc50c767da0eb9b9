package bridge

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// A scale path or a selectable field names one place, and under a bridge an object may
// have either shape. Scaling would write the old field beside the new one, and a field
// selector would miss half of the objects. So a bridge does without those that a step changes.

// Suspended names what From offers and a served bridge does not.
func (b Bridge) Suspended() (features []string) {
	for _, v := range b.From.Spec.Versions {
		if v.Served && b.changesScale(v) {
			features = append(features, "the scale subresource")
		}
		for _, field := range v.SelectableFields {
			if v.Served && b.changes(field.JSONPath) {
				features = append(features, "the field selector "+strings.TrimPrefix(field.JSONPath, "."))
			}
		}
	}
	slices.Sort(features)
	return slices.Compact(features)
}

func (b Bridge) suspend(v *version) {
	if b.changesScale(*v) {
		v.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: v.Subresources.Status}
	}
	v.SelectableFields = slices.DeleteFunc(slices.Clone(v.SelectableFields), func(field apiextensionsv1.SelectableField) bool {
		return b.changes(field.JSONPath)
	})
}

func (b Bridge) changesScale(v version) bool {
	if v.Subresources == nil || v.Subresources.Scale == nil {
		return false
	}
	scale := v.Subresources.Scale
	return b.changes(scale.SpecReplicasPath) || b.changes(scale.StatusReplicasPath) ||
		scale.LabelSelectorPath != nil && b.changes(*scale.LabelSelectorPath)
}

func (b Bridge) changes(jsonPath string) bool {
	return slices.ContainsFunc(b.Written, parseJSONPath(jsonPath).Overlaps)
}

func parseJSONPath(jsonPath string) objpath.Path {
	return objpath.Of(strings.Split(strings.TrimPrefix(jsonPath, "."), ".")...)
}

// Scales reports whether the scale subresource of either CRD writes one of some fields.
func (b Bridge) Scales(fields []objpath.Path) bool {
	return slices.ContainsFunc(slices.Concat(b.From.Spec.Versions, b.To.Spec.Versions), func(v version) bool {
		return v.Subresources != nil && v.Subresources.Scale != nil && slices.ContainsFunc(fields, parseJSONPath(v.Subresources.Scale.SpecReplicasPath).Overlaps)
	})
}
