package bridge

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Serves reports whether a CRD serves a version.
func Serves(c *definition, version string) bool {
	v := crd.Version(c, version)
	return v != nil && v.Served
}

// Leaving returns the versions that one CRD serves and the next does not.
func Leaving(c, next *definition) []string {
	return slices.DeleteFunc(crd.VersionNames(c), func(name string) bool {
		return name == marks.PrivateVersion || !Serves(c, name) || Serves(next, name)
	})
}

// SameSchemas reports whether two CRDs have the same versions and schemas, and store the same one.
// An expansion does not count.
func SameSchemas(a, b *definition) bool {
	a, b = crd.Contracted(a), crd.Contracted(b)
	differs := func(name string) bool {
		return crd.Version(b, name) == nil || !SameSchema(crd.Version(a, name), crd.Version(b, name))
	}
	return crd.StorageVersion(a) == crd.StorageVersion(b) && len(a.Spec.Versions) == len(b.Spec.Versions) &&
		!slices.ContainsFunc(crd.VersionNames(a), differs)
}
