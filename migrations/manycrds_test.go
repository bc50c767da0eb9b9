package migrations_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

const (
	withSize     = "spec: {type: object, properties: {size: {type: integer}, blob: {type: string}}}"
	withReplicas = "spec: {type: object, properties: {replicas: {type: integer}, blob: {type: string}}}"
	renameSize   = "- move: {from: spec.size, to: spec.replicas}"
)

// kinds returns the CRDs of Kind00, Kind01 and so on.
func (w *world) kinds(n int, schema string) (crds []*definition) {
	for i := range n {
		crds = append(crds, w.asKind(fmt.Sprintf("Kind%02d", i), w.crd("v1", schema)))
	}
	return crds
}

// renamingRelease installs some kinds with some objects each, and aims at a release that renames a field in all.
func (w *world) renamingRelease(kinds, objects int) {
	for _, c := range w.kinds(kinds, withSize) {
		w.install(c)
		for i := range objects {
			object := w.object("v1", fmt.Sprint("o", i), fmt.Sprintf("spec: {size: %d}", i))
			object.SetKind(c.Spec.Names.Kind)
			_, err := w.resource("v1", c.Spec.Names.Plural).Namespace(namespace).Create(w.Context(), object, metav1.CreateOptions{})
			w.must(err)
		}
		w.migration("v1", "v1", renameSize)
		last := &w.texts[len(w.texts)-1]
		*last = strings.Replace(*last, "Widget", c.Spec.Names.Kind, 1)
	}
	w.loadMigrations()
	w.to(w.kinds(kinds, withReplicas)...)
}

// wantEverywhere checks that all objects of that release have their value in a field, and that no lock is left.
func (w *world) wantEverywhere(field string, objects int) {
	w.Helper()
	for _, c := range w.options.CRDs {
		stored := w.stored(c.Spec.Names.Plural)
		for i := range objects {
			equal[any](w, fmt.Sprintf("%s o%d", c.Name, i), map[string]any{field: float64(i)}, stored[fmt.Sprint("o", i)]["spec"])
		}
		live, err := w.crds().Get(w.Context(), c.Name, metav1.GetOptions{})
		w.must(err)
		equal(w, "the lock on "+c.Name, "", live.Annotations[marks.LockAnnotation])
	}
}

func TestAReleaseOfManyCRDsResumesAndRollsBack(t *testing.T) {
	const kinds, objects = 6, 2
	w := newWorld(t)
	w.renamingRelease(kinds, objects)
	w.intercept(func(c call) {
		if c.writes("/secrets") {
			time.Sleep(300 * time.Millisecond) // so that the others' parts gather
		}
		c.forward()
	})
	w.signalAt(os.Kill, kinds, func(c call) bool { return c.isWrite() && strings.Contains(c.URL.Path, "/apis/"+w.group) }, "migrate")
	w.migrate(migrations.Migrated)
	w.wantEverywhere("replicas", objects)
	if w.cluster.Full {
		w.wantPartsToShareASecret()
	}
	report, err := migrations.Rollback(t.Context(), w.config, w.options.CRDs[0].Name, w.options)
	w.judge(migrations.RolledBack, report, err)
	w.wantEverywhere("size", objects)
}

// gate lets a test order the requests of two runs.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate() gate {
	opened := make(chan struct{})
	return gate{opened, sync.OnceFunc(func() { close(opened) })}
}

func TestOfTwoRunsThatHaveEachOthersLocksOnlyOneGivesWay(t *testing.T) {
	w := newWorld(t)
	w.renamingRelease(3, 1)
	crds := w.options.CRDs
	// A run asks for the Lease first when it takes a lock.
	takes := func(c call, i int) bool {
		return c.Method == http.MethodGet && strings.HasSuffix(c.URL.Path, "/leases/"+marks.LeaseName(crds[i].Name))
	}
	narrowHasChecked, wideHasLast, narrowHasFailed, wideHasEnded := newGate(), newGate(), newGate(), newGate()
	wide, narrow := *w, *w
	wide.intercept(func(c call) {
		switch {
		case takes(c, 0), takes(c, 2):
			await(t, "narrowHasChecked", narrowHasChecked.opened)
		case takes(c, 1):
			await(t, "narrowHasFailed", narrowHasFailed.opened)
		}
		if c.forward(); c.writes(crds[2].Name) {
			wideHasLast.open()
		}
	})
	var tries atomic.Int32
	narrow.to(crds[1:]...).intercept(func(c call) {
		switch {
		case takes(c, 2) && tries.Add(1) == 2:
			narrowHasFailed.open()
			await(t, "wideHasEnded", wideHasEnded.opened)
		case takes(c, 1), takes(c, 2):
			narrowHasChecked.open()
			await(t, "wideHasLast", wideHasLast.opened)
		}
		c.forward()
	})
	var running sync.WaitGroup
	running.Go(func() {
		defer wideHasEnded.open()
		_, err := migrations.Migrate(t.Context(), wide.config, wide.options)
		if locked, ok := errors.AsType[*migrations.LockedError](err); !ok || locked.CRD != crds[1].Name {
			t.Errorf("the run with all three CRDs ended with %v", err)
		}
	})
	report, err := migrations.Migrate(t.Context(), narrow.config, narrow.options)
	narrowHasFailed.open()
	running.Wait()
	narrow.judge(migrations.Migrated, report, err)
	narrow.wantEverywhere("replicas", 1)
}

// smallThenLarge creates tiny objects, and after them in the list's order some of 1 MB that do not compress.
func (w *world) smallThenLarge(small, large int) (names []string) {
	w.install(w.crd("v1", withSize))
	random, blob := rand.NewChaCha8([32]byte{}), make([]byte, 750_000)
	for i := range small + large {
		object := w.object("v1", fmt.Sprintf("w%03d", i), "spec: {size: 1}")
		if i >= small {
			_, _ = random.Read(blob) // it does not fail
			object.Object["spec"] = map[string]any{"size": int64(1), "blob": base64.StdEncoding.EncodeToString(blob)}
		}
		_, err := w.widgets("v1").Create(w.Context(), object, metav1.CreateOptions{})
		w.must(err)
		names = append(names, object.GetName())
	}
	return names
}

func TestPagesStaySmallWhereLargeObjectsFollowSmallOnes(t *testing.T) {
	w := newWorld(t)
	want := w.smallThenLarge(52, 6)
	client, err := kube.New(w.config, 1, 0)
	w.must(err)
	var got []string
	w.must(client.List(t.Context(), kube.Request{Path: "/apis/" + w.group + "/v1/widgets"}, func(page kube.Page) error {
		if page.Bytes() > 4<<20 {
			t.Errorf("a page of %d objects has %d bytes", len(page.Items), page.Bytes())
		}
		for _, object := range page.Items {
			got = append(got, object.Get("metadata", "name").Text())
		}
		return nil
	}))
	equal(t, "the objects", want, got)
}

func TestAPhaseEndsOnItsTrueCount(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.before(writing(w.name()), func() { w.check(w.widgets("v1").Delete(t.Context(), "b", metav1.DeleteOptions{})) })
	var told []migrations.Progress
	w.options.Progress = func(p migrations.Progress) { told = append(told, p) }
	w.migrate(migrations.Migrated)
	told = slices.DeleteFunc(told, func(p migrations.Progress) bool { return p.Phase != migrations.PhaseRewrite })
	equal(t, "the last word on the rewrite", migrations.Progress{Phase: migrations.PhaseRewrite, CRD: w.name(), Done: 1, Total: 1}, told[len(told)-1])
}

// wantPartsToShareASecret pins how parts share a Secret. Every later release has to read that.
func (w *world) wantPartsToShareASecret() {
	secrets, err := kubernetes.NewForConfigOrDie(w.cluster.Config).CoreV1().Secrets(w.options.Namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	shared := 0
	for _, secret := range secrets.Items {
		others := strings.Fields(secret.Annotations["crdshift.dev/other-parts"])
		if len(others) == 0 {
			continue
		}
		shared++
		for _, name := range append(others, "part") {
			text, err := gzip.NewReader(bytes.NewReader(secret.Data[name+".json.gz"]))
			w.must(err)
			var part struct{ Format int }
			w.must(json.NewDecoder(text).Decode(&part))
			equal(w, "the format of "+name, 3, part.Format)
		}
	}
	if shared == 0 {
		w.Error("no parts share a Secret")
	}
}

func TestAnUnusedMigrationIsAWarningOnlyWhereItMayBeMissed(t *testing.T) {
	w := newWorld(t)
	w.renamingRelease(2, 1)
	both, used := w.options.CRDs, w.texts
	w.migration("v1", "v1", renameSize) // of Widget, which the cluster does not have
	equal(t, "the warnings", []migrations.Problem{}, remarks(w.plan(migrations.Ready)))

	w.to(both[0])
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeUnusedMigration, "is for Kind01")

	w.texts = []string{used[0], strings.Replace(used[1], "Kind01", "Knid01", 1)}
	w.loadMigrations()
	w.to(both...)
	w.wantProblem(w.plan(migrations.Refused).Warnings, migrations.CodeUnusedMigration, "is for Knid01")
}
