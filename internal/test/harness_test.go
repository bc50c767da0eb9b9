package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// widgets returns a CRD whose versions v1, v2 and so on have these specs, which
// are schemas in flow style without their type. The last is stored; an empty one is left out.
func widgets(t *testing.T, specs ...string) []*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	text := "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
		"spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n"
	for i, spec := range specs {
		if spec != "" {
			text += fmt.Sprintf("  - {name: v%d, served: true, storage: %v, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}\n",
				i+1, i == len(specs)-1, spec)
		}
	}
	crds, err := crd.FromDocuments(documents(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return crds
}

// migration has its first step on line 7.
func migration(from, to, steps string) string {
	return fmt.Sprintf("---\napiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: m}\n"+
		"spec: {group: example.com, kind: Widget, from: %s, to: %s,\n  steps: [\n  %s]}\n", from, to, steps)
}

func documents(t *testing.T, text string) []input.Document {
	t.Helper()
	docs, err := input.Parse("m.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func load(t *testing.T, migrations string) *engine.Set {
	t.Helper()
	set, err := engine.Load(documents(t, migrations), engine.LoadOptions{AllowTodo: true})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func run(t *testing.T, migrations string, opts Options) *Report {
	t.Helper()
	opts.Objects = 60
	report, err := Run(t.Context(), load(t, migrations), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// wantFindings checks that the report has one finding for each of want, "SEVERITY CODE: part of the cause", and no other.
func wantFindings(t *testing.T, report *Report, want ...string) {
	t.Helper()
	passed, same := true, len(report.Findings) == len(want)
	for i, w := range want {
		head, part, _ := strings.Cut(w, ": ")
		passed = passed && !strings.HasPrefix(w, "error")
		same = same && head == fmt.Sprint(report.Findings[i].Severity, " ", report.Findings[i].Code) && strings.Contains(report.Findings[i].Cause, part)
	}
	if !same || report.Passed != passed {
		t.Errorf("want findings %q, got:\n%s", want, text(report))
	}
}

func text(report *Report) string {
	var b strings.Builder
	report.WriteText(&b)
	return b.String()
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
