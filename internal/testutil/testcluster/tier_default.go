//go:build !e2e

package testcluster

// Start starts the embedded server. Under the build tag e2e it starts the full one.
func Start() (*Cluster, error) { return StartEmbedded() }
