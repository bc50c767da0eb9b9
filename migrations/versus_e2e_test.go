//go:build e2e

package migrations_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// Each benchmark here has a kube-apiserver to itself, and times the real program
// from its start to its exit, with its default flags.

const benchSchema = `
spec:
  type: object
  properties:
    size: {type: integer}
    replicas: {type: integer}
    env: {type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}}}}
status: {type: object, properties: {ready: {type: integer}, available: {type: integer}}}`

func startFor(b *testing.B, flags ...string) *testcluster.Cluster {
	cluster, err := testcluster.StartFull(flags...)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(cluster.Stop)
	return cluster
}

// inFlight calls do for each number below n, so many at a time, and returns the rate a second.
func (w *world) inFlight(n, limit int, do func(i int) error) float64 {
	var group errgroup.Group
	group.SetLimit(limit)
	start := time.Now()
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	w.must(group.Wait())
	return float64(n) / time.Since(start).Seconds()
}

func (w *world) objectPath(version string, i int) string {
	return fmt.Sprintf("/apis/%s/%s/namespaces/%s/widgets/w%06d", w.group, version, namespace, i)
}

// filled returns a world with n objects of about 1.5 KB, stored as v1 under a CRD
// that serves v2 too. Its target stores v2.
func filled(b *testing.B, cluster *testcluster.Cluster, n int) *world {
	w := &world{TB: b, cluster: cluster, config: cluster.Config, group: fmt.Sprintf("g%04d.example.com", worlds.Add(1))}
	w.options.Namespace = namespace
	cluster.InstallCRD(b, w.crd("v1", benchSchema, "v2", benchSchema))
	env := make([]string, 16)
	for i := range env {
		env[i] = fmt.Sprintf("{name: SETTING_NUMBER_%02d, value: value-of-setting-%02d-w000000}", i, i)
	}
	w.must(w.apply("v1", "w000000", "{size: 3, env: ["+strings.Join(env, ",")+"]}"))
	w.must(w.patch("operator", "v1", "w000000", "status: {ready: 1}"))
	// The others are copies of what the API server stored for the first.
	first, uid, copies := w.raw()[namespace+"/w000000"], string(w.get("v1", "w000000").GetUID()), map[string][]byte{}
	for i := 1; i < n; i++ {
		name := fmt.Sprintf("w%06d", i)
		copies[namespace+"/"+name] = []byte(strings.NewReplacer("w000000", name, uid, string(uuid.NewUUID())).Replace(first))
	}
	w.must(cluster.Store(w.group, "widgets", copies))
	w.must(w.patch("operator", "v1", "w000000", "status: {ready: 2}"))
	testcluster.Eventually(b, func() error { // until the server's cache has them all
		latest := w.get("v1", "w000000").GetResourceVersion()
		_, err := w.widgets("v1").Get(b.Context(), "w000000", metav1.GetOptions{ResourceVersion: latest})
		return err
	})
	return w.to(w.crd("v2", benchSchema, "v1", benchSchema))
}

// switchStorage does by hand what the peers need done before they start.
func (w *world) switchStorage() {
	closed, live := w.watchUntilClosed("v1"), w.liveCRD()
	live.Spec.Versions = w.options.CRDs[0].Spec.Versions
	_, err := w.crds().Update(w.Context(), live, metav1.UpdateOptions{})
	w.must(err)
	await(w, "the end of the watch", closed)
	_, err = w.widgets("v2").List(w.Context(), metav1.ListOptions{ResourceVersion: "0"}) // until its cache is warm
	w.must(err)
}

// patchAll is the bare work of a storage migration: one empty patch an object.
func (w *world) patchAll(config *rest.Config, n, limit int) float64 {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config).RESTClient()
	return w.inFlight(n, limit, func(i int) error {
		return client.Patch(types.MergePatchType).AbsPath(w.objectPath("v2", i)).Body([]byte("{}")).Do(w.Context()).Error()
	})
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// timeMigrate returns the objects a second and the peak resident megabytes of a whole run.
func (w *world) timeMigrate(n int) (rate, megabytes float64) {
	cmd := w.command("migrate")
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--settle=0" || arg == "--concurrency=1" })
	start := time.Now()
	output := stamped{start: start}
	cmd.Stdout, cmd.Stderr = &output, &output
	w.must(cmd.Start())
	// The figure that wait gives would count this process's own memory before the exec.
	stop := every(20*time.Millisecond, func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if match := peakResident.FindSubmatch(status); match != nil {
			kilobytes, _ := strconv.ParseFloat(string(match[1]), 64)
			megabytes = kilobytes * 1024 / 1e6
		}
	})
	err := cmd.Wait()
	rate = float64(n) / time.Since(start).Seconds()
	if stop(); err != nil {
		w.Fatalf("%v\n%s", err, output.text)
	}
	w.Log(n, "objects:", strings.Join(output.phases, ", "))
	return rate, megabytes
}

// stamped is a run's output, and when each phase was first reported.
type stamped struct {
	start  time.Time
	text   []byte
	phases []string
	last   string
}

func (s *stamped) Write(p []byte) (int, error) {
	s.text = append(s.text, p...)
	for line := range strings.Lines(string(p)) {
		word, _, _ := strings.Cut(line, " ")
		if word != s.last && slices.Contains([]string{"check", "bridge", "rewrite", "verify", "finish", "Migrated."}, word) {
			s.last, s.phases = word, append(s.phases, fmt.Sprintf("%s at %.1f s", word, time.Since(s.start).Seconds()))
		}
	}
	return len(p), nil
}

func every(period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			do()
			time.Sleep(period)
		}
	})
	return func() { cancel(); running.Wait() }
}

// neighbour returns the 99th percentile, in milliseconds, of another client's reads during work.
func neighbour(w *world, work func()) float64 {
	var took []time.Duration
	namespaces := w.kube().CoreV1().Namespaces()
	stop := every(50*time.Millisecond, func() {
		start := time.Now()
		_, err := namespaces.Get(context.Background(), namespace, metav1.GetOptions{})
		took = append(took, time.Since(start))
		w.check(err)
	})
	work()
	stop()
	slices.Sort(took)
	return took[len(took)*99/100].Seconds() * 1000
}

// wantSameAs checks that all objects are stored as v2, and just as the peer stored those that it has.
func (w *world) wantSameAs(peer *world, n int) {
	ours, theirs := w.stored("widgets"), peer.stored("widgets")
	equal(w, "the number of objects", n, len(ours))
	for name, object := range ours {
		if object["apiVersion"] != "GROUP/v2" || theirs[name] != nil && !reflect.DeepEqual(object, theirs[name]) {
			w.Fatalf("%s is %v, and by the peer %v", name, object, theirs[name])
		}
	}
}

func BenchmarkVersusBarePatches(b *testing.B) {
	const n = 6000
	cluster := startFor(b)
	ours, bare := filled(b, cluster, n), filled(b, cluster, n)
	bare.switchStorage()
	var ourRate, bareRate float64
	b.ReportMetric(neighbour(bare, func() { time.Sleep(5 * time.Second) }), "ms-p99-idle")
	b.ReportMetric(neighbour(bare, func() { bareRate = bare.patchAll(cluster.Config, n, 16) }), "ms-p99-beside-bare")
	b.ReportMetric(neighbour(ours, func() { ourRate, _ = ours.timeMigrate(n) }), "ms-p99-beside-ours")
	ours.wantSameAs(bare, n)
	b.ReportMetric(ourRate, "objects/s")
	b.ReportMetric(ourRate/bareRate, "x-bare")
}

func BenchmarkVersusKubernetesOwnMigrator(b *testing.B) {
	const n, gates = 6000, "--feature-gates=StorageVersionMigrator=true,InformerResourceVersion=true"
	cluster := startFor(b, gates, "--runtime-config=storagemigration.k8s.io/v1alpha1=true")
	ours, theirs := filled(b, cluster, n), filled(b, cluster, n)
	ourRate, _ := ours.timeMigrate(n)

	theirs.switchStorage()
	manager := exec.CommandContext(b.Context(), filepath.Join(cluster.BinDir, "kube-controller-manager"), gates, "--kubeconfig", cluster.Kubeconfig,
		"--leader-elect=false", "--secure-port=0", "--controllers=garbagecollector,storage-version-migrator-controller")
	theirs.must(manager.Start())
	defer func() { _ = manager.Process.Kill(); _ = manager.Wait() }()
	time.Sleep(10 * time.Second) // its start, and its first list of the objects, are not counted

	const path = "/apis/storagemigration.k8s.io/v1alpha1/storageversionmigrations"
	client, start := theirs.kube().RESTClient(), time.Now()
	theirs.must(client.Post().AbsPath(path).Body(fmt.Appendf(nil, `{"apiVersion":"storagemigration.k8s.io/v1alpha1","kind":"StorageVersionMigration",
		"metadata":{"name":"m"},"spec":{"resource":{"group":%q,"version":"v2","resource":"widgets"}}}`, theirs.group)).Do(b.Context()).Error())
	for i := 0; ; i++ {
		status, err := client.Get().AbsPath(path, "m").DoRaw(b.Context())
		if theirs.must(err); strings.Contains(string(status), "MigrationSucceeded") {
			break
		}
		if strings.Contains(string(status), "MigrationFailed") || time.Since(start) > 20*time.Minute {
			b.Fatalf("%s", status)
		}
		if !strings.Contains(string(status), "MigrationInProgress") { // it starts only after one more write to the kind
			theirs.must(theirs.apply("v2", "nudge", fmt.Sprintf("{size: %d}", i)))
			start = time.Now()
		}
		time.Sleep(200 * time.Millisecond)
	}
	theirRate := n / time.Since(start).Seconds()
	ours.wantSameAs(theirs, n)
	b.ReportMetric(theirRate, "their-objects/s")
	b.ReportMetric(ourRate/theirRate, "x-theirs")
}

func BenchmarkVersusOneAtATimeWithLatency(b *testing.B) {
	const n, sample = 6000, 1000 // one at a time, the rate does not depend on the number
	cluster := startFor(b)
	ours, serial := filled(b, cluster, n), filled(b, cluster, sample)
	serial.switchStorage()
	ours.intercept(func(c call) { time.Sleep(20 * time.Millisecond); c.forward() })
	serialRate := serial.patchAll(ours.config, sample, 1)
	ourRate, _ := ours.timeMigrate(n)
	ours.wantSameAs(serial, n)
	b.ReportMetric(ourRate, "objects/s")
	b.ReportMetric(ourRate/serialRate, "x-serial")
}

func BenchmarkWritesAnObject(b *testing.B) {
	const n = 1000
	w := filled(b, startFor(b), n)
	w.to(w.crd("v1", benchSchema, "v2", benchSchema)).migration("v1", "v1", "- move: {from: spec.size, to: spec.replicas}\n- move: {from: status.ready, to: status.available}")
	writes := w.recordWrites()
	rate, _ := w.timeMigrate(n)
	equal(b, "the owner's fields", "{spec:{env,replicas}}", w.owners("w000007")["owner GROUP/v1"])
	b.ReportMetric(float64(len(slices.DeleteFunc(writes(), func(s string) bool { return !strings.Contains(s, "/widgets/") })))/n, "writes/object")
	b.ReportMetric(rate, "objects/s")
}

// refusedCreates returns the seconds for which another client's creates are refused during work.
func refusedCreates(w *world, work func()) float64 {
	var refused time.Duration
	last := time.Now()
	stop := every(100*time.Millisecond, func() {
		_, err := w.widgets("v1").Create(context.Background(), w.object("v1", "newcomer", "spec: {}"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			refused += time.Since(last)
		}
		last = time.Now()
	})
	work()
	stop()
	return refused.Seconds()
}

func BenchmarkScale(b *testing.B) {
	var rates [2]float64
	for i, n := range []int{10_000, 100_000} {
		cluster := startFor(b)
		w := filled(b, cluster, n)
		w.to(w.crd("v1", benchSchema, "v2", benchSchema)).migration("v1", "v1", "- move: {from: spec.size, to: spec.replicas}")
		var megabytes float64
		b.ReportMetric(refusedCreates(w, func() { rates[i], megabytes = w.timeMigrate(n) }), fmt.Sprint("s-without-creates-", n))
		for name, text := range w.raw() {
			if !strings.Contains(text, `"replicas":3`) || strings.Contains(text, `size"`) {
				b.Fatalf("%s is stored as %s", name, text)
			}
		}
		b.ReportMetric(megabytes, fmt.Sprint("MB-", n))
		b.ReportMetric(rates[i], fmt.Sprint("objects/s-", n))
		cluster.Stop()
	}
	b.ReportMetric(rates[0]/rates[1], "x-time/object")
}
