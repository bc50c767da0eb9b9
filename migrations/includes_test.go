package migrations_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/migrations"
)

// What a CRD includes of its kind's history, and the webhook that goes with that.

// dropAnnotations does as a GitOps tool that replaces the CRD with the same one.
func (w *world) dropAnnotations() {
	w.Helper()
	c := w.liveCRD()
	c.Annotations = nil
	_, err := w.crds().Update(w.Context(), c, metav1.UpdateOptions{FieldManager: "gitops"})
	w.must(err)
}

func including(name string, c *definition) *definition {
	c.Annotations = map[string]string{includesAnnotation: name}
	return c
}

func TestANameCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	third := integers("read", "timeout", "size")
	afterUpgrade := func(w *world) {
		w.install(w.crd("v1", integers("timeout", "size")))
		w.to(w.crd("v1", integers("read", "size"))).migrate(migrations.Migrated)
		w.to(w.crd("v1", third)).migrate(migrations.Migrated)
	}
	for name, install := range map[string]func(*world){
		"after an upgrade":                  afterUpgrade,
		"after the annotations are gone":    func(w *world) { afterUpgrade(w); w.dropAnnotations() },
		"after a fresh install":             func(w *world) { w.install(including("first", w.crd("v1", third))) },
		"after a run with nothing to do":    func(w *world) { w.install(w.crd("v1", third)); w.to(w.crd("v1", third)).migrate(migrations.UpToDate) },
		"after a run has installed the CRD": func(w *world) { w.to(w.crd("v1", third)).migrate(migrations.Migrated) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.namedMigration("first", "v1", "v1", move("timeout", "read"))
			install(w)
			w.must(w.apply("v1", "w", "{timeout: 9, size: 1}"))
			w.to(w.crd("v1", integers("read", "timeout", "replicas"))).namedMigration("second", "v1", "v1", move("size", "replicas"))
			equal(t, "the warnings", []migrations.Problem{}, remarks(w.migrate(migrations.Migrated)))
			w.wantStored("w", "v1", "spec: {timeout: 9, replicas: 1}")
			equal(t, "what it includes", "second", w.liveCRD().Annotations[includesAnnotation])
		})
	}
}

func TestANameThatMayBeInUseAgainIsAWarning(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("read", "timeout")))
	w.must(w.apply("v1", "w", "{timeout: 9}"))
	w.to(w.crd("v1", integers("read", "timeout"))).namedMigration("first", "v1", "v1", move("timeout", "read"))
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeNameReused, "crdshift.dev/includes=first")
}

func TestACRDThatSaysWhatItIncludesMayBeAppliedFirst(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("size")))
	w.must(w.apply("v1", "w", "{size: 1}"))
	next := including("first", w.crd("v1", integers("replicas")))
	w.replaceCRD("v1", next)
	w.to(next).namedMigration("first", "v1", "v1", move("size", "replicas"))
	w.migrate(migrations.Migrated)
	w.wantStored("w", "v1", "spec: {replicas: 1}")
}

func TestSkippedReleasesThatUseANameAgainSurviveAKill(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("a", "c")))
	w.must(w.apply("v1", "x", "{c: 1}"))
	w.must(w.apply("v1", "z", "{a: 2}"))
	w.namedMigration("first", "v1", "v1", move("a", "b"))
	w.to(w.crd("v1", integers("a", "b"))).namedMigration("second", "v1", "v1", move("c", "a"))
	w.signalAt(os.Kill, 2, writing("/widgets/x"), "migrate")
	w.migrate(migrations.Migrated)
	w.wantStored("x", "v1", "spec: {a: 1}")
	w.wantStored("z", "v1", "spec: {b: 2}")
}

func TestAHistoryThatContradictsTheClusterIsRefused(t *testing.T) {
	w := newWorld(t)
	threeReleases(w)
	first, second := w.texts[0], w.texts[1]
	w.namedMigration("merged-late", "v1", "v1", "- remove: spec.second")
	late, writes := w.texts[2], w.recordWrites(call.tellsOutcome)
	w.texts = []string{first, late, second}
	w.loadMigrations()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeHistoryConflict, `not through "merged-late"`)

	w.texts = []string{first, second}
	w.loadMigrations()
	w.to(including("unknown", w.crd("v1", integers("c", "second"))))
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeHistoryConflict, `"unknown"`)
	equal(t, "the writes", nil, writes())

	// A release may bring only its own Migration.
	w.texts = nil
	w.to(w.crd("v1", integers("d", "second"))).namedMigration("c-to-d", "v1", "v1", move("c", "d"))
	w.migrate(migrations.Migrated)
	w.wantStored("w", "v1", "spec: {d: 1}")
}

func TestARunFindsTheMarkThatAReplacedCRDHasLost(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", move("size", "replicas"))
	_, withWebhook := w.serve()
	w.install(w.crd("v1", integers("size")))
	w.must(w.apply("v1", "w", "{size: 1}"))
	run := w.to(withWebhook(w.crd("v2", integers("replicas"), "v1", integers("size")))).migrate(migrations.Migrated).Run
	w.dropAnnotations()
	equal(t, "the method", migrations.MethodNone, w.migrate(migrations.UpToDate).CRDs[0].Method)
	equal(t, "the last run", run, w.status().LastRun.ID)
}

func TestAStashedValueFollowsARename(t *testing.T) {
	w := newWorld(t)
	w.namedMigration("v2", "v1", "v2", "- add: spec.priority")
	_, withWebhook := w.serve()
	w.install(withWebhook(w.crd("v1", integers("size"), "v2", integers("size", "priority"))))
	w.must(w.apply("v2", "w", "{size: 1, priority: 7}"))
	w.namedMigration("rank", "v2", "v2", move("priority", "rank"))
	_, withWebhook = w.serve()
	w.to(withWebhook(w.crd("v1", integers("size"), "v2", integers("size", "rank")))).migrate(migrations.Migrated)
	equal[any](t, "the spec at v2", map[string]any{"size": int64(1), "rank": int64(7)}, w.get("v2", "w").Object["spec"])
}

// rollout is one webhook's address, behind which a release is replaced by the next.
func rollout(w *world) (withPath func(path string, c *definition) *definition, deploy func()) {
	var current atomic.Pointer[httptest.Server]
	deploy = func() {
		server, _ := w.serve()
		current.Store(server)
	}
	deploy()
	front := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) { current.Load().Config.Handler.ServeHTTP(reply, r) }))
	w.Cleanup(front.Close)
	_, withWebhook := w.serve() // every such server has the same certificate
	return func(path string, c *definition) *definition {
		withWebhook(c).Spec.Conversion.Webhook.ClientConfig.URL = new(front.URL + path)
		return c
	}, deploy
}

func TestNoOrderOfTheWebhookAndTheCRDLosesData(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T, oldPath, newPath string) (w *world, deploy func()) {
		w = newWorld(t)
		w.namedMigration("v2", "v1", "v2", move("size", "replicas"))
		withPath, deploy := rollout(w)
		w.install(withPath(oldPath, w.crd("v2", integers("replicas"), "v1", integers("size"))))
		w.must(w.apply("v1", "before", "{size: 1}"))
		w.to(withPath(newPath, w.crd("v2", integers("count"), "v1", integers("size")))).namedMigration("count", "v2", "v2", move("replicas", "count"))
		return w, deploy
	}
	wantAll := func(w *world) {
		w.must(w.apply("v1", "after", "{size: 3}"))
		w.wantStored("before", "v2", "spec: {count: 1}")
		w.wantStored("after", "v2", "spec: {count: 3}")
		equal[any](w, "the spec at v1", map[string]any{"size": int64(1)}, w.get("v1", "before").Object["spec"])
	}
	t.Run("the webhook first", func(t *testing.T) {
		w, deploy := setUp(t, "/convert/includes/v2", "/convert/includes/count")
		deploy()
		w.must(w.apply("v1", "between", "{size: 2}"))
		w.migrate(migrations.Migrated)
		w.wantStored("between", "v2", "spec: {count: 2}")
		wantAll(w)
	})
	t.Run("the CRD first", func(t *testing.T) {
		w, deploy := setUp(t, "/convert", "/convert/includes/count")
		w.host()
		w.migrate(migrations.Migrated)
		equal(t, "whether the old webhook takes a write", false, w.apply("v1", "between", "{size: 2}") == nil)
		deploy()
		wantAll(w)
	})
	t.Run("with one path for both", func(t *testing.T) {
		w, deploy := setUp(t, "/convert", "/convert")
		w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeWebhookAge, "/includes/count")
		w.host()
		w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWebhookAge, "/includes/count")
		deploy()
		w.migrate(migrations.Migrated)
		wantAll(w)
	})
}

func TestAConfirmedObjectThatGetsAnOldFieldAgainIsNotConvertedTwice(t *testing.T) {
	w := newWorldWithNoHold(t)
	w.install(w.crd("v1", integers("a", "b", "c", "d")))
	w.must(w.apply("v1", "w", "{b: 2, c: 3, d: 4}"))
	w.namedMigration("gives-up", "v1", "v1", move("a", "x"))
	w.namedMigration("reuses", "v1", "v1", move("b", "a")+"\n"+move("c", "q")+"\n"+move("d", "z"))
	w.to(w.crd("v1", integers("x", "a", "q", "z")))
	w.signalAt(os.Kill, 1, writing("/widgets/w"), "migrate")
	w.must(w.patch("admin", "v1", "w", "metadata: {annotations: {crdshift.dev/checked: "+w.status().LastRun.ID+"}}"))
	w.must(w.patch("user", "v1", "w", "spec: {q: null, c: 5}"))
	w.wantInDoubt(w.migrate, migrations.Unfinished, "w")
	equal[any](t, "the reused field", int64(2), valueAt(w.get("v1", "w").Object, "spec.a"))
}
