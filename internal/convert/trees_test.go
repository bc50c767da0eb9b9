package convert

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// inDirectory runs the test in a new directory with the files.
func inDirectory(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// convertInPlace returns the notes, and the names of the files that changed.
func convertInPlace(t *testing.T, c *Converter, paths ...string) (notes string, changed []string) {
	t.Helper()
	sources, err := Find(paths, nil)
	if err == nil {
		err = c.Files(t.Context(), sources, nil, true, func(f File) {
			if notes += strings.ReplaceAll(f.Messages(), thenIgnore, ""); f.Changed {
				changed = append(changed, f.Name)
			}
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return notes, changed
}

func resizer(t *testing.T) *Converter {
	set, err := load(migration("v1", "v2", "  - move: {from: spec.size, to: spec.replicas}\n"))
	if err != nil {
		t.Fatal(err)
	}
	return newConverter(t, Options{Migrations: set})
}

// Each archive is a repository. Its file "steps" is the Migration, "crd" asks for required-crd.yaml, "paths" is what to
// convert, and "notes" the messages. A file NAME.want is what NAME becomes. Every other file has to stay.
func TestRepositories(t *testing.T) {
	crds, err := crd.Load("testdata/required-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	names, _ := filepath.Glob("testdata/repositories/*.txtar")
	if len(names) == 0 {
		t.Fatal("no case")
	}
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(name), func(t *testing.T) {
			parts, files := map[string]string{}, map[string]string{}
			for _, f := range archive.Files {
				if parts[f.Name] = string(f.Data); strings.Contains(f.Name, ".") && !strings.HasSuffix(f.Name, ".want") {
					files[f.Name] = string(f.Data)
				}
			}
			var options Options
			if parts["steps"] != "" {
				if options.Migrations, err = load(migration("v1", "v2", parts["steps"])); err != nil {
					t.Fatal(err)
				}
			}
			if _, found := parts["crd"]; found {
				options.CRDs = crds
			}
			inDirectory(t, files)
			c, paths := newConverter(t, options), strings.Fields(cmp.Or(parts["paths"], "."))
			notes, _ := convertInPlace(t, c, paths...)
			if diff := gocmp.Diff(parts["notes"], notes); diff != "" {
				t.Errorf("notes (-want +got):\n%s", diff)
			}
			for name, before := range files {
				got, _ := os.ReadFile(name)
				if diff := gocmp.Diff(cmp.Or(parts[name+".want"], before), string(got)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", name, diff)
				}
			}
			if _, changed := convertInPlace(t, c, paths...); len(changed) > 0 {
				t.Errorf("a second run changes %v", changed)
			}
		})
	}
}

const oldWidget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: {size: 1}\n"

func TestABuildFetchesNothing(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	for _, text := range []string{
		"resources: [../base, URL/a.yaml]", "resources: [../base, 'URL/org/repo.git//a?ref=b']", "components: [URL/org/repo.git]", "crds: [URL/a]", "configurations: [URL/a]",
		"patches: [{path: URL/a}]", "patchesStrategicMerge: [URL/a]", "patchesJson6902: [{path: URL/a, target: {name: a}}]", "replacements: [{path: URL/a}]",
		"configMapGenerator: [{name: a, files: [k=URL/a]}]", "secretGenerator: [{name: a, envs: [URL/a]}]", "configMapGenerator: [{name: a, env: URL/a}]", "openapi: {path: URL/a}",
		"transformers: [URL/a]", "transformers: [plugin.yaml]", "generators: [URL/a]", "validators: [URL/a]", "helmCharts: [{name: a, repo: URL, valuesFile: URL/a}]",
	} {
		inDirectory(t, map[string]string{
			"base/kustomization.yaml": "resources: [w.yaml]",
			"base/w.yaml":             oldWidget,
			"prod/kustomization.yaml": "bases: [../base]\n" + strings.ReplaceAll(strings.Replace(text, "../base, ", "", 1), "URL", server.URL),
			"prod/plugin.yaml":        "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: " + server.URL + "/a}",
		})
		if notes, changed := convertInPlace(t, resizer(t), "."); len(changed) != 1 || requests.Load() > 0 {
			t.Fatalf("with %s: %d requests, and %v changed\n%s", text, requests.Load(), changed, notes)
		}
	}
}

func TestNoFileOfAGroupIsWrittenIfOneCannotBe(t *testing.T) {
	inDirectory(t, map[string]string{
		"tree/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.yaml}]\n", "tree/a.yaml": oldWidget, "elsewhere/b.yaml": oldWidget,
	})
	if err := os.Symlink("../elsewhere/b.yaml", "tree/b.yaml"); err != nil {
		t.Fatal(err)
	}
	notes, changed := convertInPlace(t, resizer(t), "tree")
	if len(changed) > 0 || !strings.Contains(notes, "tree/a.yaml: held: it belongs with tree/b.yaml, which could not be written") {
		t.Errorf("%v changed:\n%s", changed, notes)
	}
	if got, _ := os.ReadFile("tree/a.yaml"); string(got) != oldWidget {
		t.Errorf("the base is now:\n%s", got)
	}
	if entries, _ := os.ReadDir("tree"); len(entries) != 3 {
		t.Errorf("files were left behind: %v", entries)
	}
}

func TestAGroupIsRestoredIfOneFileChangesMeanwhile(t *testing.T) {
	inDirectory(t, map[string]string{"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.yaml}]\n", "a.yaml": oldWidget, "b.yaml": oldWidget})
	sources, err := Find([]string{"."}, nil)
	if err != nil {
		t.Fatal(err)
	}
	base := resizer(t).convertTrees(t.Context(), sources)[sources[0].real]
	if err := os.WriteFile("b.yaml", []byte(oldWidget+"# edited\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	base.group.write()
	if got, _ := os.ReadFile("a.yaml"); string(got) != oldWidget || !base.Has(Held) {
		t.Errorf("the base is now:\n%s%s", got, base.Messages())
	}
}

func TestAPackedChartIsSearched(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	err := archive.WriteHeader(&tar.Header{Name: "c/templates/w.yaml", Size: int64(len(oldWidget))})
	_, writeErr := fmt.Fprint(archive, oldWidget)
	if err := errors.Join(err, writeErr, archive.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	inDirectory(t, map[string]string{"charts/c.tgz": packed.String(), "logo.png": "\x00" + oldWidget})
	want := "charts/c.tgz: convert by hand: Widget: c/templates/w.yaml:1 in this archive may be out of date: update the archive, or --exclude it\n"
	if notes, _ := convertInPlace(t, resizer(t), "."); notes != want {
		t.Errorf("got:\n%s", notes)
	}
}
