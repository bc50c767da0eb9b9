//go:build e2e

package migrations_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// The examples need a cluster, so go test only compiles them. This runs them.
func TestTheExamplesMigrateAndRollBack(t *testing.T) {
	w, dir := newWorldOn(t, testcluster.Shared(t)), t.TempDir()
	w.group = "example.com"
	w.install(w.crd("v1", "spec: {type: object, properties: {size: {type: integer}}}"))
	w.must(w.apply("v1", "a", "{size: 3}"))
	w.cluster.Namespace(t, "widget-system")
	w.must(os.CopyFS(filepath.Join(dir, "release"), os.DirFS("../testdata/within-version")))
	w.must(testcluster.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), w.config, namespace))
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	t.Chdir(dir)

	ExampleMigrate()
	w.wantStored("a", "v1", "spec: {replicas: 3}")
	ExampleRollback()
	w.wantStored("a", "v1", "spec: {size: 3}")
}
