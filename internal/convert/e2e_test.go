//go:build e2e

package convert

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const sizeManifest = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  size: 2 # é\n"

var resizeMigration = migration("v1", "v2", "  - move: {from: spec.size, to: spec.replicas}\n  - remove: spec.legacy\n")

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestConvertInKustomize(t *testing.T) {
	function := strings.Replace(resizeMigration, "metadata: {name: test}\n", `metadata:
  name: test
  annotations:
    config.kubernetes.io/function: |
      exec: {path: crdshift, args: [convert]}
`, 1)
	dir := writeFiles(t, map[string]string{
		"kustomization.yaml": "resources: [widget.yaml]\nnamePrefix: x-\ntransformers: [migration.yaml]\n",
		"migration.yaml":     function,
		"widget.yaml":        sizeManifest + "  legacy: 1\n",
	})
	cluster := testcluster.Shared(t)
	build := "cd " + dir + "; kustomize build --enable-alpha-plugins --enable-exec ."
	if got, want := cluster.Run(t, build), "apiVersion: example.com/v2\nkind: Widget\nmetadata:\n  name: x-a\nspec:\n  replicas: 2"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	out, err := cluster.Shell(t, "echo '  replicas: 3' >>"+dir+"/widget.yaml; "+build).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "spec.replicas") {
		t.Errorf("a conflict has to fail the build, and gave %v:\n%s", err, out)
	}
}

func TestConvertedOverlayBuildsTheConvertedResult(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"m.yaml":                       resizeMigration,
		"tree/base/kustomization.yaml": "resources: [widget.yaml]\n",
		"tree/base/widget.yaml":        sizeManifest,
		"tree/prod/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]\n",
		"tree/prod/patch.yaml":         strings.Replace(sizeManifest, "size: 2", "size: 9", 1),
	})
	got := testcluster.Shared(t).Run(t, "cd "+dir+`
		kustomize build tree/prod | crdshift convert -m m.yaml >want
		crdshift convert -m m.yaml -i tree
		kustomize build tree/prod | diff want -
		cat want`)
	if !strings.HasSuffix(got, "replicas: 9") {
		t.Errorf("got:\n%s", got)
	}
}

func TestConvertAfterHelmTemplate(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"m.yaml":                      resizeMigration,
		"chart/Chart.yaml":            "apiVersion: v2\nname: c\nversion: 1.0.0\n",
		"chart/templates/widget.yaml": strings.Replace(sizeManifest, "size: 2", "size: {{ .Values.size }}", 1),
	})
	got := testcluster.Shared(t).Run(t, "cd "+dir+"; helm template chart --set size=2 | crdshift convert -m m.yaml")
	if want := "---\n# Source: c/templates/widget.yaml\napiVersion: example.com/v2\nkind: Widget\nmetadata:\n  name: a\nspec:\n  replicas: 2 # é"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
