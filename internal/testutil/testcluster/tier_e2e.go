//go:build e2e

package testcluster

// Start starts the full server. Without the build tag e2e it starts the embedded one.
func Start() (*Cluster, error) { return StartFull() }

// parallelTests keep two cores busy.
const parallelTests = 12
