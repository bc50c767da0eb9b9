package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/files/input"
)

const (
	resizeMigration = `apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: resize
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v2
  steps:
  - move: {from: spec.size, to: spec.replicas}
  - remove: spec.legacy
`
	sizeManifest     = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  size: 2 # é\n"
	replicasManifest = "apiVersion: example.com/v2\nkind: Widget\nmetadata:\n  name: a\nspec:\n  replicas: 2 # é\n"
)

// inTree runs the test in a new directory with the files, and returns the Migration's path.
func inTree(t testing.TB, files map[string]string) string {
	t.Chdir(writeFiles(t, files))
	return writeFiles(t, map[string]string{"m.yaml": resizeMigration})
}

func wantFile(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s: %v (-want +got):\n%s", name, err, cmp.Diff(want, string(got)))
	}
}

func wantOutcome(t *testing.T, got outcome, status int, stdout string, inStderr ...string) {
	t.Helper()
	if got.status != status || got.stdout != stdout {
		t.Errorf("status %d, want %d; stdout (-want +got):\n%s\nstderr:\n%s", got.status, status, cmp.Diff(stdout, got.stdout), got.stderr)
	}
	for _, text := range inStderr {
		if !strings.Contains(got.stderr, text) {
			t.Errorf("stderr lacks %q:\n%s", text, got.stderr)
		}
	}
}

func TestConvertPrintsOneStream(t *testing.T) {
	const asJSON = `{"apiVersion":"example.com/v1","kind":"Widget"}`
	m := inTree(t, map[string]string{"d/10.yml": "kind: Other", "d/9.yaml": sizeManifest, "d/README.md": "text", "d/x.json": asJSON})
	wantOutcome(t, crdshift(t, sizeManifest, "convert", "-m", m), 0, replicasManifest)
	wantOutcome(t, crdshift(t, replicasManifest, "convert", "-m", m, "--to", "v1", "-f", "-"), 0, sizeManifest)
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "d"), 0, replicasManifest+"---\nkind: Other\n---\napiVersion: example.com/v2\nkind: Widget\n")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "d/x.json"), 0, strings.Replace(asJSON, "v1", "v2", 1))
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "d/10.yml", "-o", "json"), 0, "{\n  \"kind\": \"Other\"\n}\n")
	wantFile(t, "d/9.yaml", sizeManifest)
}

func TestConvertInPlaceKeepsEncodingAndMode(t *testing.T) {
	for _, encoding := range []input.Encoding{{}, {BOM: "\uFEFF"}, {BOM: "\xff\xfe"}, {BOM: "\xfe\xff"}, {Gzip: true}} {
		save := func(text string) string {
			data, err := encoding.Encode([]byte(strings.ReplaceAll("---\n---\n"+text, "\n", "\r\n")))
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
		m := inTree(t, map[string]string{"a.yaml": save(sizeManifest), "b.yaml": save(replicasManifest)})
		if err := os.Chmod("a.yaml", 0o750); err != nil {
			t.Fatal(err)
		}
		untouched, _ := os.Stat("b.yaml")
		wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "."), 0, "a.yaml\n", "2 read, 1 changed")
		wantFile(t, "a.yaml", save(replicasManifest))
		if info, err := os.Stat("a.yaml"); err != nil || info.Mode() != 0o750 {
			t.Errorf("the mode changed: %v, %v", info, err)
		}
		if info, err := os.Stat("b.yaml"); err != nil || !os.SameFile(info, untouched) || info.ModTime() != untouched.ModTime() {
			t.Errorf("an unchanged file was touched: %v", err)
		}
		if entries, _ := os.ReadDir("."); len(entries) != 2 {
			t.Errorf("files were left behind: %v", entries)
		}
	}
}

func TestConvertCarriesOnPastBadFiles(t *testing.T) {
	m := inTree(t, map[string]string{"a.yaml": "a: [\n", "b.yaml": sizeManifest + "  replicas: 3\n", "c.yaml": sizeManifest, "vendor/d.yaml": sizeManifest})
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "--exclude", "vendor", "."), 1, "c.yaml\n", "a.yaml:1: error", "b.yaml:7: error: Widget a: spec.replicas", "2 failed")
	wantFile(t, "b.yaml", sizeManifest+"  replicas: 3\n")
	wantFile(t, "c.yaml", replicasManifest)
	wantFile(t, "vendor/d.yaml", sizeManifest)
}

func TestConvertWritesThroughNoLinkOutOfTheTree(t *testing.T) {
	outside := writeFiles(t, map[string]string{"x.yaml": sizeManifest})
	m := inTree(t, map[string]string{"real.txt": sizeManifest})
	for link, target := range map[string]string{"in.yaml": "real.txt", "out.yaml": filepath.Join(outside, "x.yaml"), "dir": outside, "loop": ".", "gone.yaml": "nowhere"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "."), 1, "in.yaml\n", "out.yaml: error: not written", "dir: skipped", "gone.yaml: skipped")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "out.yaml"), 1, "", "out of the tree")
	wantFile(t, filepath.Join(outside, "x.yaml"), sizeManifest)
	wantFile(t, "real.txt", replicasManifest)
	if _, err := os.Readlink("in.yaml"); err != nil {
		t.Errorf("the link was replaced: %v", err)
	}
}

func TestConvertCheckAndDiffWriteNothing(t *testing.T) {
	const secret = "kind: Secret\ndata: {password: aHVudGVyMg==}\n---\n"
	m := inTree(t, map[string]string{"a.yaml": sizeManifest, "b.yaml": replicasManifest, "s.yaml": secret + sizeManifest})
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "--check", "a.yaml", "b.yaml"), 1, "a.yaml\n")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "--check", "b.yaml", "-o", "yaml"), 0, "changed: 0\nfailed: 0\nfiles: []\nmanual: 0\nread: 1\n")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "--diff", "a.yaml"), 0, `--- a/a.yaml
+++ b/a.yaml
@@ -1,6 +1,6 @@
-apiVersion: example.com/v1
+apiVersion: example.com/v2
 kind: Widget
 metadata:
   name: a
 spec:
-  size: 2 # é
+  replicas: 2 # é
`)
	if got := crdshift(t, "", "convert", "-m", m, "--diff", "s.yaml"); strings.Contains(got.stdout, "password") || !strings.Contains(got.stdout, "+  replicas") {
		t.Errorf("the diff beside a Secret is:\n%s", got.stdout)
	}
	wantFile(t, "a.yaml", sizeManifest)
}

func TestConvertKnowsPatchesAndTemplatesByTheirSurroundings(t *testing.T) {
	m := inTree(t, map[string]string{
		"kustomization.yaml":      "patches:\n- path: p/merge.yaml\n- path: p/json.yaml\n  target: {kind: Widget}\n",
		"p/merge.yaml":            "apiVersion: example.com/v1\nkind: Widget\nspec: null\n",
		"p/json.yaml":             "- {op: remove, path: /spec/size}\n",
		"chart/Chart.yaml":        "name: c\n",
		"chart/templates/_w.tpl":  "{{ define \"w\" }}\napiVersion: example.com/v1\nkind: Widget\n{{ end }}\n",
		"chart/templates/cm.yaml": "{{ include \"w\" . }}\na: b: c\n",
	})
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "."), 1, "p/merge.yaml\n",
		"kustomization.yaml:3: convert by hand: Widget: this names spec.size", "_w.tpl:2: convert by hand", "2 to convert by hand, 0 failed")
}

func TestConvertAsAFunction(t *testing.T) {
	list := func(item, rest string) string {
		indent := func(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n" }
		return "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n- " + indent(item) + "functionConfig:\n  " + indent(resizeMigration) + rest
	}
	wantOutcome(t, crdshift(t, list(sizeManifest+"  legacy: 1", ""), "convert"), 0,
		list(replicasManifest, "results:\n- message: \"dropped: Widget a: spec.legacy: 1\"\n  severity: warning\n"))

	bad := list(sizeManifest+"  replicas: 3", "")
	if got := crdshift(t, bad, "convert"); got.status != 1 || !strings.HasPrefix(got.stdout, bad) || !strings.HasSuffix(got.stdout, "severity: error\n") {
		t.Errorf("got %+v", got)
	}
}

func TestConvertCannotStart(t *testing.T) {
	m := inTree(t, map[string]string{"a.yaml": sizeManifest, "bad.yaml": "a: [\n", "empty/README": ""})
	for cause, args := range map[string][]string{
		"with -m":          {"a.yaml"},
		"standard input":   {"-m", m, "-i"},
		"no such file":     {"-m", m, "-i", "a.yaml", "missing.yaml"},
		"only [v1, v2]":    {"-m", m, "--to", "v3", "a.yaml"},
		"needs --crd":      {"-m", m, "--old-crd", "a.yaml", "a.yaml"},
		"bad.yaml:1":       {"-m", m, "bad.yaml"},
		"no YAML or JSON":  {"-m", m, "empty"},
		"no Migration fou": {"-m", "a.yaml", "a.yaml"},
	} {
		wantOutcome(t, crdshift(t, "", append([]string{"convert"}, args...)...), 2, "", cause)
	}
	wantFile(t, "a.yaml", sizeManifest)
}

// The time for each file should be the same at both sizes.
func BenchmarkConvertInPlace(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count, " files"), func(b *testing.B) {
			files := map[string]string{}
			for i := range count {
				files[fmt.Sprintf("team-%d/widget-%d.yaml", i/100, i)] = sizeManifest
			}
			m := inTree(b, files)
			for i := 0; b.Loop(); i++ {
				got := crdshift(b, "", "convert", "-m", m, "-i", "--to", []string{"v2", "v1"}[i%2], ".")
				if got.status != 0 || strings.Count(got.stdout, "\n") != count {
					b.Fatal(got.stderr)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/file")
		})
	}
}

func TestConvertCheckNamesWhatItCannotRead(t *testing.T) {
	m := inTree(t, map[string]string{"tf/main.tf": "yaml_body = <<-END\n" + sizeManifest + "END\n", "docs/a.md": sizeManifest, "docs/a.yaml": replicasManifest})
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "--check", "tf"), 1, "", "tf/main.tf:2: convert by hand: Widget")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "--check", "docs"), 0, "", "docs/a.md:1: skipped: Widget")
}

func TestConvertHoldsAPatchUnlessItIsOnlyPrinted(t *testing.T) {
	m := inTree(t, map[string]string{"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml}]\n", "a.yaml": sizeManifest, "p.yaml": sizeManifest})
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "p.yaml"), 1, "", "p.yaml: held: it belongs with a.yaml", "0 failed, 1 held back")
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "p.yaml"), 0, replicasManifest)
	wantOutcome(t, crdshift(t, "", "convert", "-m", m, "-i", "p.yaml", "a.yaml"), 0, "p.yaml\na.yaml\n")
}
