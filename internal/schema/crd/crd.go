// Package crd loads CustomResourceDefinitions, and compiles their schemas with the
// API server's libraries. Package admit puts objects through them.
package crd

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// StorageVersion returns the name of the version that c stores, or "" if it marks none.
func StorageVersion(c *apiextensionsv1.CustomResourceDefinition) string {
	for i := range c.Spec.Versions {
		if c.Spec.Versions[i].Storage {
			return c.Spec.Versions[i].Name
		}
	}
	return ""
}

// Version returns c's version of that name, or nil.
func Version(c *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i := range c.Spec.Versions {
		if c.Spec.Versions[i].Name == name {
			return &c.Spec.Versions[i]
		}
	}
	return nil
}

// VersionNames returns the names of c's versions, served or not, in c's order.
func VersionNames(c *apiextensionsv1.CustomResourceDefinition) []string {
	names := make([]string, len(c.Spec.Versions))
	for i := range c.Spec.Versions {
		names[i] = c.Spec.Versions[i].Name
	}
	return names
}

// ServedVersions returns the names of those that are served.
func ServedVersions(c *apiextensionsv1.CustomResourceDefinition) (names []string) {
	for _, v := range c.Spec.Versions {
		if v.Served {
			names = append(names, v.Name)
		}
	}
	return names
}

// GroupKind returns the group and kind of c's objects.
func GroupKind(c *apiextensionsv1.CustomResourceDefinition) schema.GroupKind {
	return schema.GroupKind{Group: c.Spec.Group, Kind: c.Spec.Names.Kind}
}

// Find returns the CRD that defines a kind, or nil.
func Find(crds []*apiextensionsv1.CustomResourceDefinition, kind schema.GroupKind) *apiextensionsv1.CustomResourceDefinition {
	for _, c := range crds {
		if GroupKind(c) == kind {
			return c
		}
	}
	return nil
}
