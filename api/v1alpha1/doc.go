// Package v1alpha1 holds the types of a Migration file, whose apiVersion is
// crdshift.dev/v1alpha1. Package conversion loads and runs such files.
package v1alpha1
