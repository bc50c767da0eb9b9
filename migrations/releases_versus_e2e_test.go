//go:build e2e

package migrations_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// These are about releases as projects ship them: many CRDs or a huge one, and few objects.

// timeKubectlApply returns the seconds that a server-side apply of some CRDs takes, from a cold cache.
func (w *world) timeKubectlApply(crds []*definition) float64 {
	dir := w.TempDir()
	kubeconfig, file := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "crds.json")
	w.must(testcluster.WriteKubeconfig(kubeconfig, w.config, namespace))
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": crds})
	w.must(err)
	w.must(os.WriteFile(file, list, 0o600))
	start := time.Now()
	output, err := exec.CommandContext(w.Context(), filepath.Join(w.cluster.BinDir, "kubectl"),
		"--kubeconfig", kubeconfig, "--cache-dir", dir, "apply", "--server-side", "--force-conflicts", "-f", file).CombinedOutput()
	if err != nil {
		w.Fatalf("%v\n%s", err, output)
	}
	return time.Since(start).Seconds()
}

// secondsToMigrate is the time of a whole run.
func (w *world) secondsToMigrate() float64 {
	rate, _ := w.timeMigrate(1)
	return 1 / rate
}

func schemaWith(fields ...string) string {
	return "spec: {type: object, properties: {" + strings.Join(fields, ": {type: integer}, ") + ": {type: integer}}}"
}

func BenchmarkVersusKubectlFromAfar(b *testing.B) {
	const kinds, latency = 40, 200 * time.Millisecond
	w := newWorldOn(b, startFor(b))
	for _, c := range w.kinds(kinds, schemaWith("a")) {
		w.install(c)
	}
	w.intercept(func(c call) { time.Sleep(latency); c.forward() })
	theirs := w.timeKubectlApply(w.kinds(kinds, schemaWith("a", "b")))
	ours := w.to(w.kinds(kinds, schemaWith("a", "b", "c"))...).secondsToMigrate()
	for _, c := range w.options.CRDs {
		live, err := w.crds().Get(b.Context(), c.Name, metav1.GetOptions{})
		w.must(err)
		equal(b, "the versions of "+c.Name, c.Spec.Versions, live.Spec.Versions)
		equal(b, "its lock", "", live.Annotations[marks.LockAnnotation])
	}
	leases, err := w.kube().CoordinationV1().Leases(w.options.Namespace).List(b.Context(), metav1.ListOptions{})
	w.must(err)
	equal(b, "the Leases that are left", 0, len(leases.Items))
	b.ReportMetric(ours, "s")
	b.ReportMetric(theirs, "s-kubectl")
	b.ReportMetric(ours/theirs, "x-kubectl")
}

func BenchmarkVersusOneCRD(b *testing.B) {
	const objects = 5
	cluster := startFor(b)
	timeFor := func(kinds int) float64 {
		w := newWorldOn(b, cluster)
		w.renamingRelease(kinds, objects)
		seconds := w.secondsToMigrate()
		w.wantEverywhere("replicas", objects)
		return seconds
	}
	one, twenty := timeFor(1), timeFor(20)
	b.ReportMetric(twenty, "s")
	b.ReportMetric(one, "s-one")
	b.ReportMetric(twenty/one, "x-one")
}

// hugeSchema has some fields, and ten thousand others, as a CRD has that embeds many pod templates.
func hugeSchema(fields ...string) string {
	nested := "{type: string}"
	for range 4 {
		var members []string
		for i := range 10 {
			members = append(members, fmt.Sprintf("someField%d: %s", i, nested))
		}
		nested = "{type: object, properties: {" + strings.Join(members, ", ") + "}}"
	}
	return strings.Replace(schemaWith(fields...), "properties: {", "properties: {templates: "+nested+", ", 1)
}

func BenchmarkVersusKubectlOnAHugeCRD(b *testing.B) {
	w := newWorldOn(b, startFor(b))
	w.install(w.crd("v1", hugeSchema("size")))
	w.must(w.apply("v1", "a", "{size: 3}"))
	theirs := w.timeKubectlApply([]*definition{w.crd("v1", hugeSchema("size", "other"))})
	w.to(w.crd("v1", hugeSchema("replicas", "other"))).migration("v1", "v1", renameSize)
	ours := w.secondsToMigrate()
	w.wantStored("a", "v1", "spec: {replicas: 3}")
	b.ReportMetric(ours, "s")
	b.ReportMetric(theirs, "s-kubectl")
	b.ReportMetric(ours/theirs, "x-kubectl")
}

func BenchmarkLargeObjectsAfterSmallOnes(b *testing.B) {
	w := newWorldOn(b, startFor(b))
	names := w.smallThenLarge(50, 40)
	w.to(w.crd("v1", withReplicas)).migration("v1", "v1", renameSize)
	_, megabytes := w.timeMigrate(len(names))
	stored := w.stored("widgets")
	for _, name := range names {
		equal[any](b, "the replicas of "+name, 1.0, stored[name]["spec"].(map[string]any)["replicas"])
	}
	b.ReportMetric(megabytes*1e6/(1<<20), "MiB")
}
