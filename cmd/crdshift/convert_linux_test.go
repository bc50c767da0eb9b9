package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// BenchmarkConvertLargeFile converts 20,000 small objects in one file.
// Target: a peak of at most 40 times the file's size, the program's own 50 MB included.
func BenchmarkConvertLargeFile(b *testing.B) {
	const count = 20_000
	var list, stream strings.Builder
	list.WriteString("apiVersion: v1\nitems:\n")
	for i := range count {
		object := fmt.Sprintf("apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  labels:\n    app: shop\n  name: widget-%d\n  namespace: default\nspec:\n  ports:\n%s  size: 1",
			i, strings.Repeat("  - name: http\n    port: 8080\n", 8))
		fmt.Fprintf(&list, "- %s\n", strings.ReplaceAll(object, "\n", "\n  "))
		fmt.Fprintf(&stream, "---\n%s\n", object)
	}
	list.WriteString("kind: List\n")
	compact, err := yaml.YAMLToJSON([]byte(list.String()))
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct{ name, text string }{{"List", list.String()}, {"JSONList", string(compact)}, {"Documents", stream.String()}} {
		b.Run(c.name, func(b *testing.B) {
			dir := writeFiles(b, map[string]string{"m.yaml": resizeMigration, "objects.yaml": c.text})
			var runs []programCost
			for b.Loop() {
				for range runsPerFigure {
					output, cost := measureProgram(b, "convert", "-m", filepath.Join(dir, "m.yaml"), filepath.Join(dir, "objects.yaml"))
					if converted := strings.Count(output, "replicas"); converted != count {
						b.Fatalf("%d objects of %d are converted", converted, count)
					}
					runs = append(runs, cost)
				}
			}
			cost := medianCost(runs)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(c.text))/1e6, "file-MB")
			b.ReportMetric(cost.seconds, "s")
			b.ReportMetric(cost.peakBytes/1e6, "peak-MB")
			b.ReportMetric(cost.peakBytes/float64(len(c.text)), "peak/file")
		})
	}
}

// BenchmarkPlanFromMemory plans on, and converts, a saved List of 30,000 objects.
// Target: plan's peak is at most twice convert's.
func BenchmarkPlanFromMemory(b *testing.B) {
	definition := func(field string) string {
		return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {note: {type: string}, %s: {type: integer}}}}}
`, field)
	}
	var list strings.Builder
	list.WriteString("apiVersion: v1\nkind: List\nitems:\n")
	for i := range 30_000 {
		fmt.Fprintf(&list, "- apiVersion: example.com/v1\n  kind: Widget\n  metadata:\n    name: w%d\n  spec:\n    note: %s\n    size: 1\n", i, strings.Repeat("n", 1000))
	}
	dir := writeFiles(b, map[string]string{
		"m.yaml": strings.NewReplacer("to: v2", "to: v1", "  - remove: spec.legacy\n", "").Replace(resizeMigration), "new.yaml": definition("replicas"),
		"saved/crd.yaml": definition("size"), "saved/objects.yaml": list.String(),
	})
	m, crd, saved := filepath.Join(dir, "m.yaml"), filepath.Join(dir, "new.yaml"), filepath.Join(dir, "saved")
	for b.Loop() {
		_, plan := measureProgram(b, "plan", "-m", m, "--crd", crd, "--from", saved)
		_, convert := measureProgram(b, "convert", "-m", m, "--crd", crd, filepath.Join(saved, "objects.yaml"))
		b.ReportMetric(plan.peakBytes/1e6, "plan-MB")
		b.ReportMetric(plan.peakBytes/convert.peakBytes, "plan/convert")
	}
	b.ReportMetric(0, "ns/op")
}
