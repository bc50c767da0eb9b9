package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/input"
)

func tarball(t *testing.T, files map[string]string) string {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		headerErr := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))})
		if _, err := archive.Write([]byte(files[name])); err != nil || headerErr != nil {
			t.Fatal(headerErr, err)
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// crdsAt returns the plurals of the CRDs that diff finds at a path, or else all that it says.
func crdsAt(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	other := writeFiles(t, map[string]string{"crd.yaml": strings.ReplaceAll(twoVersions("Other", "", ""), "example.com", "example.org")})
	got := crdshift(t, stdin, append([]string{"diff", "-o", "json", other}, args...)...)
	var report struct{ Changes []struct{ CRD, Code string } }
	if json.Unmarshal([]byte(got.stdout), &report) != nil {
		return got.stderr
	}
	var plurals []string
	for _, c := range report.Changes {
		if c.Code == "CRDAdded" {
			plurals = append(plurals, strings.TrimSuffix(c.CRD, ".example.com"))
		}
	}
	return strings.Join(plurals, " ")
}

func TestCRDsAsTheyAreShipped(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("something was fetched") }))
	defer remote.Close()
	a, b, c := twoVersions("A", "", ""), twoVersions("B", "", ""), twoVersions("C", "", "")
	const deployment = "{{- if .Values.on }}\nkind: Deployment\n{{- end }}"
	sub := tarball(t, map[string]string{"sub/Chart.yaml": "name: sub", "sub/crds/c.yaml": c})
	chart := map[string]string{
		"chart/Chart.yaml": "dependencies: [name: sub]", "chart/crds/a.yaml": a, "chart/templates/b.yaml": b, "chart/templates/d.yaml": deployment, "chart/charts/sub-1.0.0.tgz": sub,
	}
	files := map[string]string{
		"chart.tgz": tarball(t, chart), "cut.tgz": tarball(t, chart)[:200],
		"huge.tgz":           tarball(t, map[string]string{"c/crds/a.yaml": strings.Repeat(" ", input.MaxSize+1)}),
		"templated.tgz":      tarball(t, map[string]string{"c/Chart.yaml": "", "c/crds/a.yaml": a, "c/templates/b.yaml": "{{- if .Values.crds }}\n" + b}),
		"lacking/Chart.yaml": "dependencies: [name: sub]", "lacking/crds/a.yaml": a,
		"release/a.yaml": a, "release/notes.yaml": deployment,
		"base/kustomization.yaml": "resources: [a.yaml]\npatches: [path: patch.yaml]", "base/a.yaml": a, "base/unused.yaml": c,
		"base/patch.yaml":            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: as.example.com}\nspec: {scope: Cluster}",
		"overlay/kustomization.yaml": "\ufeffresources: [../base, b.yaml]\r\ncommonAnnotations: {docs: 'https://example.com'}\r\n", "overlay/b.yaml": b,
		"remote/kustomization.yaml": "resources: ['" + remote.URL + "/a.yaml']",
		"bare/kustomization.yaml":   "resources: [a.yaml]\ntransformers: [patcher]", "bare/a.yaml": a,
		"bare/patcher":            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + remote.URL + "/patch'}",
		"deep/kustomization.yaml": "resources: [../remote]",
	}
	maps.Copy(files, chart)
	t.Chdir(writeFiles(t, files))
	for args, want := range map[string]string{
		"-": "as bs", "chart": "as bs cs", "chart.tgz": "as bs cs", "release": "as", "overlay": "as bs",
		"chart --only A,cs": "as cs", "chart --only *.com --exclude bs.example.com": "as cs",
	} {
		if got := crdsAt(t, a+b, strings.Fields(args)...); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	for args, want := range map[string]string{
		"templated.tgz": "helm template templated.tgz --include-crds > crds.yaml", "lacking": "helm template lacking --include-crds --dependency-update > crds.yaml",
		"remote": "kubectl kustomize remote > crds.yaml", "deep": "kustomization.yaml:1 names something remote",
		"cut.tgz": "cut.tgz: ", "huge.tgz": "more than 64 MiB", "chart --exclude widgets": `"widgets" matches no`,
	} {
		if got := crdsAt(t, "", strings.Fields(args)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	wantSaid(t, crdshift(t, "", "diff", "release", "bare"), 0, "patcher:1 names something remote")
	wantSaid(t, crdshift(t, "", "diff", "release", "base"), 1, "ScopeChanged")
	wantSaid(t, crdshift(t, a, "diff", "-", "-"), 2, "only one path can be -")
}
