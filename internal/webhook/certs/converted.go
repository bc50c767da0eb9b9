package certs

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Converted returns the kinds that have a Migration across versions, and the
// names of their CRDs, or no names unless crds has them all.
func Converted(set *engine.Set, crds []*apiextensionsv1.CustomResourceDefinition) (kinds []schema.GroupKind, names []string) {
	return withMigration(set, crds, func(m *engine.Migration) bool { return !m.Within() })
}

// Admitted does the same for the kinds that have a Migration within a version, and with the names of their configurations.
func Admitted(set *engine.Set, crds []*apiextensionsv1.CustomResourceDefinition) (kinds []schema.GroupKind, names []string) {
	kinds, names = withMigration(set, crds, (*engine.Migration).Within)
	for i, name := range names {
		names[i] = marks.ConfigurationName(name)
	}
	return kinds, names
}

// Selectors has one entry for each watch. RBAC can hold a watch to a name only
// if it selects that one name.
func Selectors(kinds []schema.GroupKind, names []string) (selectors []string) {
	if len(names) < len(kinds) {
		return []string{""}
	}
	for _, name := range names {
		selectors = append(selectors, "metadata.name="+name)
	}
	return selectors
}

func withMigration(set *engine.Set, crds []*apiextensionsv1.CustomResourceDefinition, is func(*engine.Migration) bool) (kinds []schema.GroupKind, names []string) {
	for _, kind := range set.Kinds() {
		if !slices.ContainsFunc(kind.Migrations, is) {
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
