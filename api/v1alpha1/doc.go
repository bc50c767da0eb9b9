// Package v1alpha1 holds the types of a Migration file, whose apiVersion is
// crdshift.dev/v1alpha1. Package conversion loads and runs such files.
//
// migration.schema.json, beside the source, is the JSON Schema of these types, for editors.
package v1alpha1

//go:generate go test -run TestSchemaIsUpToDate -update
