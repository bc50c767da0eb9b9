package migrations_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// Someone else applies the old or the new CRD while a run is unfinished.

// replaceSpec puts a CRD's spec in place as a GitOps controller does.
func (w *world) replaceSpec(c *definition) error {
	patch, err := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": c.Spec}})
	if err == nil {
		_, err = w.crds().Patch(w.Context(), w.name(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "gitops"})
	}
	return err
}

func (w *world) sync(c *definition) { w.check(w.replaceSpec(c)) }

// syncAndWait takes a CRD of testdata/reshaping, and also waits until writes are pruned by it.
func (w *world) syncAndWait(c *definition) {
	w.sync(c)
	fields := c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
	testcluster.Eventually(w, func() error {
		probe := w.object("v1", "probe", "spec: {size: 1, replicas: 1}")
		reply, err := w.widgets("v1").Create(w.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		for _, name := range []string{"size", "replicas"} {
			_, hasAPlace := fields[name]
			if kept := valueAt(reply.Object, "spec."+name) != nil; kept != hasAPlace {
				return fmt.Errorf("another CRD is still in force for spec.%s", name)
			}
		}
		return nil
	})
}

// followCure annotates each object in doubt, as a report says.
func (w *world) followCure(report *migrations.Report) {
	w.Helper()
	for _, p := range report.Problems {
		match := annotationInCure.FindStringSubmatch(p.Cure)
		if match == nil {
			w.Fatalf("the cure is %q", p.Cure)
		}
		for _, object := range p.Objects {
			w.must(w.patch("admin", w.liveCRD().Spec.Versions[0].Name, path.Base(object), fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", match[1], match[2])))
		}
	}
}

func TestTheOldCRDAtTheLastMomentIsNoSuccess(t *testing.T) {
	t.Parallel()
	for name, isTheMoment := range map[string]func(*world, call) bool{
		"just after the target": func(w *world, c call) bool {
			return c.Method == http.MethodGet && strings.HasSuffix(c.URL.Path, w.name())
		},
		"before the last mark": func(w *world, c call) bool {
			return c.Method == http.MethodPatch && c.writes(w.name()) && c.ContentLength > 400
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			old, _ := withReshaping(w, "a")
			var targetIsIn atomic.Bool
			isTarget := atTarget(w)
			w.before(func(c call) bool {
				if isTarget(c) {
					defer targetIsIn.Store(true)
				}
				return targetIsIn.Load() && isTheMoment(w, c)
			}, func() { w.sync(old) })
			w.wantProblem(w.migrate(migrations.Unfinished).Problems, migrations.CodeRunFailed, "someone else changed it during the run (field manager gitops)")
			w.migrate(migrations.Migrated)
			w.wantStored("a", "v1", reshaped())
		})
	}
}

func TestWhatWasWrittenUnderAnotherCRDIsNamed(t *testing.T) {
	w := newWorldWithNoHold(t)
	_, next := withReshaping(w, "a", "edited", "pruned", "untouched")
	w.signalAt(os.Kill, 3, func(c call) bool { return c.isWrite() && strings.Contains(c.URL.Path, "/widgets/a") }, "migrate")
	w.syncAndWait(next)
	w.must(w.patch("operator", "v1", "pruned", "status: {beat: 5}"))
	w.must(w.patch("user", "v1", "edited", "spec: {image: b}"))
	w.must(w.patch("user", "v1", "a", "spec: {image: b, replicas: null}"))

	var report *migrations.Report
	for range 2 { // merely running it again settles nothing
		report = w.wantInDoubt(w.migrate, migrations.Unfinished, "a", "edited", "pruned")
	}
	w.must(w.patch("admin", "v1", "edited", "spec: {size: 4}"))
	w.followCure(report)
	w.migrate(migrations.Migrated)
	w.wantStored("untouched", "v1", reshaped())
	w.wantStored("a", "v1", reshaped("replicas: 1, image: a", "image: b"))
	equal[any](t, "the replicas", int64(4), valueAt(w.get("v1", "edited").Object, "spec.replicas"))
	equal(t, "the annotations", nil, w.get("v1", "edited").GetAnnotations())
}

func TestAnObjectPrunedBeforeItsBackupIsNamed(t *testing.T) {
	w := newWorldWithNoHold(t)
	_, next := withReshaping(w, "untouched")
	w.must(w.apply("v1", "pruned", "{allow: [{ip: A}]}")) // managedFields keeps no trace of this
	w.signalAt(os.Kill, 1, func(c call) bool { return c.Method == http.MethodPut && c.writes(w.name()) }, "migrate")
	w.syncAndWait(next)
	w.must(w.patch("operator", "v1", "pruned", "status: {beat: 5}"))
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, migrations.CodeInDoubt, "someone else's CRD", "pruned")
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeInDoubt, "someone else's CRD", "pruned")
}

func TestARunGoesOnAfterItsCRDWasReplacedWithItsAnnotations(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a", "b")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	closed := w.watchUntilClosed("v1")
	old.ResourceVersion = w.liveCRD().ResourceVersion
	_, err := w.crds().Update(t.Context(), old, metav1.UpdateOptions{})
	w.must(err)
	await(w, "the end of the watch", closed)
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", reshaped())
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", unshaped())
}

func TestRollbackRestoresWhatTheOldCRDHasPruned(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a")
	w.migrate(migrations.Migrated)
	w.syncAndWait(old)
	w.must(w.patch("operator", "v1", "a", "status: {beat: 5}"))
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeStatusReset, "status.available", "a")
	w.wantStored("a", "v1", unshaped("beat: 1", "beat: 5"))
}

func TestAResumedRollbackNamesTheStatusesThatWereReset(t *testing.T) {
	t.Parallel()
	const warning = "status.available"
	t.Run("rollback", func(t *testing.T) {
		w := newWorldWithNoHold(t)
		w.killRollbackAfterAReset()
		w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeStatusReset, warning, "a")
		w.wantStored("a", "v1", unshaped("beat: 1", "beat: 5"))
	})
	t.Run("a run that finishes it first", func(t *testing.T) {
		w := newWorldWithNoHold(t)
		w.killRollbackAfterAReset()
		w.options.RollbackOnFailure = true
		w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeStatusReset, warning, "a")
	})
}

func (w *world) killRollbackAfterAReset() {
	old, _ := withReshaping(w, "a")
	w.migrate(migrations.Migrated)
	w.syncAndWait(old)
	w.must(w.patch("operator", "v1", "a", "status: {beat: 5}"))
	restored := false
	isFinish := func(c call) bool {
		restored = restored || writing("/widgets/a")(c)
		return restored && writing("/"+w.name())(c)
	}
	w.signalAt(os.Kill, 1, isFinish, "rollback", w.name())
}

// After the second write, the value that the status took from the spec has no owner but the migrator.
func TestRollbackTakesNothingForLostThatTheOldCRDOnlyHides(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a")
	w.signalAt(os.Kill, 3, func(c call) bool { return c.isWrite() && strings.Contains(c.URL.Path, "/widgets/a") }, "migrate")
	w.syncAndWait(old)
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", unshaped())
}

func TestRollbackNamesAHalfWrittenObjectThatTheOldCRDHasPruned(t *testing.T) {
	t.Parallel()
	for writes := 1; writes <= 3; writes++ {
		t.Run(fmt.Sprint("after write ", writes), func(t *testing.T) {
			w := newWorldWithNoHold(t)
			old, _ := withReshaping(w, "a")
			w.signalAt(os.Kill, writes, func(c call) bool { return c.isWrite() && strings.Contains(c.URL.Path, "/widgets/a") }, "migrate")
			w.syncAndWait(old)
			w.must(w.patch("operator", "v1", "a", "status: {beat: 5}"))
			w.wantInDoubt(w.rollback, migrations.Unfinished, "a")
		})
	}
}

func TestAPrunedStatusIsInDoubtAlsoWhereTheStepsWouldFillIt(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.patch("patcher", "v1", "a", "status: {available: 109}"))
	w.syncAndWait(old)
	w.must(w.patch("patcher", "v1", "a", "status: {beat: 5}"))
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, migrations.CodeInDoubt, "someone else's CRD", "a")
}

func TestRollbackNamesANewObjectThatAnOldCRDWithAWebhookHasPruned(t *testing.T) {
	w := newWorldWithNoHold(t)
	w.migration("v1", "v2", renameSize)
	_, withWebhook := w.serve()
	old := withWebhook(w.crd("v1", integers("size"), "v2", integers("replicas")))
	w.install(old)
	w.must(w.apply("v1", "a", "{size: 1}"))
	w.to(withWebhook(w.crd("v2", integers("replicas"), "v1", integers("size"))))
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "rollback", w.name())
	w.must(w.apply("v2", "new", "{replicas: 2}")) // the rollback's bridge stores it as v1, in the new shape
	closed := w.watchUntilClosed("v2")
	w.sync(old)
	await(w, "the end of the watch", closed)
	w.must(w.patch("user", "v2", "new", "metadata: {labels: {a: b}}"))
	report := w.rollback(migrations.Unfinished)
	if !slices.ContainsFunc(report.Problems, func(p migrations.Problem) bool {
		return p.Code == migrations.CodeInDoubt && slices.Contains(p.Objects, "default/new")
	}) {
		t.Errorf("the problems are %v", report.Problems)
	}
}
