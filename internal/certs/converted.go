package certs

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
)

// Converted returns the kinds that have a Migration across versions, and the
// names of their CRDs, or no names unless crds has them all.
func Converted(set *engine.Set, crds []*apiextensionsv1.CustomResourceDefinition) (kinds []schema.GroupKind, names []string) {
	for _, kind := range set.Kinds() {
		if !slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return !m.Within() }) {
			continue
		}
		kinds = append(kinds, kind.GroupKind)
		if c := crd.Find(crds, kind.GroupKind); c != nil {
			names = append(names, c.Name)
		}
	}
	if len(names) < len(kinds) {
		return kinds, nil
	}
	return kinds, names
}
