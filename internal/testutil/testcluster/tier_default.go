//go:build !e2e

package testcluster

// Start starts the embedded server. Under the build tag e2e it starts the full one.
func Start() (*Cluster, error) { return StartEmbedded() }

// parallelTests keep two cores busy.
const parallelTests = 20
