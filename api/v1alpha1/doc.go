// Package v1alpha1 holds the types of a Migration file, whose apiVersion is
// crdshift.dev/v1alpha1. Package conversion loads and runs such files. It also
// holds the type of a project's crdshift.yaml.
//
// migration.schema.json and project.schema.json, beside the source, are their JSON Schemas, for editors.
package v1alpha1

//go:generate go test -run TestSchemaIsUpToDate -update
