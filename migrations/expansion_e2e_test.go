//go:build e2e

package migrations_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

func (w *world) wantContracted(target *definition) {
	w.Helper()
	want, live := target.DeepCopy(), w.liveCRD()
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&want.Spec)
	equal(w, "the CRD's spec", want.Spec, live.Spec)
	equal(w, "its annotation", "", live.Annotations[marks.ExpandedAnnotation])
	equal(w, "the configuration", nil, w.configuration())
}

func TestExpandAndContract(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.acceptOldWrites()
	plan := w.plan(migrations.Ready).CRDs[0]
	equal(t, "whether the plan ends by expanding", true, strings.HasPrefix(plan.Phases[len(plan.Phases)-1], "expand:"))
	equal(t, "the configuration after a plan", nil, w.configuration())
	equal(t, "the managers", []migrations.ManagerCount{{Manager: "owner", Objects: 2}}, w.migrate(migrations.Migrated).CRDs[0].Managers)
	w.wantStored("a", "v1", newContent)
	w.migrate(migrations.UpToDate)

	wantWriters := func(want ...migrations.OldWriter) {
		t.Helper()
		status := w.status()
		equal(t, "the status", migrations.CRDStatus{Expanded: true, Problems: []migrations.Problem{}}, migrations.CRDStatus{Expanded: status.Expanded, Problems: status.Problems})
		equal(t, "the old writers", append([]migrations.OldWriter{}, want...), status.OldWriters)
	}
	wantWriters(migrations.OldWriter{Manager: "owner", Objects: []string{"default/a", "default/b"}}) // until it has applied the new shape
	w.populate("v1", "a", "b")                                                                       // unchanged
	wantWriters(migrations.OldWriter{Manager: "operator", Objects: []string{"default/a", "default/b"}}, migrations.OldWriter{Manager: "owner", Objects: []string{"default/a", "default/b"}})
	w.wantStored("a", "v1", newContent)
	settled := w.raw()
	w.populate("v1", "a", "b")
	equal(t, "etcd after the same writes again", settled, w.raw())
	w.must(w.apply("v1", "a", newSpec))
	w.must(w.apply("v1", "b", newSpec))
	w.must(w.apply("v1", "c", oldSpec))
	wantWriters(migrations.OldWriter{Manager: "operator", Objects: []string{"default/a", "default/b"}}, migrations.OldWriter{Manager: "owner", Objects: []string{"default/c"}})

	w.contract()
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeOldWriter, "the last write of owner", "c")
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeOldWriter, "the last write of owner", "c")
	w.wantContracted(w.options.CRDs[0])
	w.must(w.apply("v1", "c", newSpec))
	w.migrate(migrations.UpToDate)

	// Each rollback undoes one of the two.
	w.rollback(migrations.RolledBack)
	w.must(w.apply("v1", "c", "{size: 9}"))
	w.wantStored("c", "v1", "spec: {replicas: 9}")
	w.options.Run = w.status().LastRun.ID
	w.rollback(migrations.RolledBack)
	w.wantContracted(w.crd("v1", oldSchema))
	w.wantStored("a", "v1", oldContent)
	w.must(w.apply("v1", "c", "{size: 8}"))
	w.wantStored("c", "v1", "spec: {size: 8, legacy: true}")
}

func TestALaterReleaseExpandsAgain(t *testing.T) {
	w := newWorld(t)
	w.expanded(specOf("size: {type: integer}, ttl: {type: string}"), specOf("replicas: {type: integer}, ttl: {type: integer}"),
		move("size", "replicas")+"\n- cast: {path: spec.ttl, from: string, to: integer}", `{size: 1, ttl: "5"}`)
	w.migrate(migrations.UpToDate)
	third := w.crd("v1", specOf("count: {type: integer}, ttl: {type: integer}"))
	w.to(third).namedMigration("count", "v1", "v1", move("replicas", "count"))

	// The webhook of the release before still serves the CRD that it knows, and says what it lacks for the next.
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeAdmissionFailing, "roll out the webhook of that release")
	w.rollback(migrations.RolledBack)
	w.must(w.apply("v1", "first", `{size: 2, ttl: "5"}`))
	w.wantStored("first", "v1", "spec: {replicas: 2, ttl: 5}")

	w.acceptOldWrites()
	equal(t, "the warnings", []migrations.Problem{}, remarks(w.migrate(migrations.Migrated)))
	w.migrate(migrations.UpToDate)
	for spec, want := range map[string]string{`{size: 3, ttl: "6"}`: "{count: 3, ttl: 6}", "{replicas: 4, ttl: 7}": "{count: 4, ttl: 7}", "{count: 5}": "{count: 5}"} {
		w.must(w.apply("v1", "first", spec))
		w.wantStored("first", "v1", "spec: "+want)
	}
	w.wantRefusal(w.apply("v1", "first", "{count: 1, ttl: true}"), "spec.ttl")
	w.contract()
	w.migrate(migrations.Migrated)
	w.wantContracted(third)
}

func TestAPlainCRDBesideTheConfiguration(t *testing.T) {
	w := newWorld(t)
	w.expanded(oldSchema, newSchema, steps, "{size: 1}")
	_, err := w.crds().Update(t.Context(), &definition{ObjectMeta: w.liveCRD().ObjectMeta, Spec: w.options.CRDs[0].Spec}, metav1.UpdateOptions{})
	w.must(err)
	w.wantProblem(w.status().Problems, migrations.CodeAdmissionFailing, "without the stubs")
	w.contract()
	w.migrate(migrations.Migrated)
	w.wantContracted(w.options.CRDs[0])
	equal(t, "the problems", []migrations.Problem{}, w.status().Problems)
}

func TestAnErasedValueIsFound(t *testing.T) {
	w := newWorld(t)
	w.options.NoGuard = true
	old, next := w.reshaping("v1")
	w.install(old)
	apply := func(name, spec string) {
		manifest, err := w.object("v1", name, "spec: "+spec).MarshalJSON()
		w.must(err)
		w.cluster.Run(t, "echo '"+string(manifest)+"' | kubectl apply --validate=false -f -")
	}
	apply("a", "{size: 4}")
	apply("b", "{size: 4}")
	w.must(w.patch("autoscaler", "v1", "b", "spec: {size: 5}"))
	equal(t, "the warnings", false, hasCode(w.to(next).migrate(migrations.Migrated).Warnings, migrations.CodeOldManifest))
	apply("a", "{size: 4}")
	for range 2 {
		w.wantProblem(w.migrate(migrations.UpToDate).Warnings, migrations.CodeOldManifest, "so spec.replicas lacks that value", "a")
	}
	found, _ := w.cluster.Shell(t, "crdshift doctor "+w.name()).Output()
	if !strings.Contains(string(found), "OldManifest") || !strings.Contains(string(found), "default/a") || strings.Contains(string(found), "default/b") {
		t.Errorf("doctor says:\n%s", found)
	}
	apply("a", "{replicas: 4}")
	equal(t, "the warnings", []migrations.Problem{}, w.migrate(migrations.UpToDate).Warnings)
}

func TestOldWritersGoOnAfterTheHold(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	w.acceptOldWrites()
	// retry does as a controller does.
	retry := func(write func() error) {
		err := write()
		for ; apierrors.IsForbidden(err) && t.Context().Err() == nil; err = write() {
			time.Sleep(50 * time.Millisecond)
		}
		w.check(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	last := map[string]*int{"a": new(0), "b": new(0)}
	for name, n := range last {
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				*n = (*n + 1) % 100
				retry(func() error {
					return w.apply("v1", name, fmt.Sprintf("{size: %d, ports: [{name: http, port: %[1]d}]}", *n))
				})
				retry(func() error {
					return w.patch("operator", "v1", name, fmt.Sprintf("status: {ready: %d, connectors: 0}", *n))
				})
			}
		})
	}
	report, err := migrations.Migrate(t.Context(), w.config, w.options)
	stop()
	w.judge(migrations.Migrated, report, err)
	writers.Wait()
	for name, n := range last {
		w.wantStored(name, "v1", fmt.Sprintf("{spec: {replicas: %d, ports: [{name: http, number: %[1]d}]}, status: {available: %[1]d, phase: Up}}", *n))
	}
}

func TestAnInterruptedExpansionGoesOnOrBack(t *testing.T) {
	for _, phase := range []string{migrations.PhaseBridge, migrations.PhaseRewrite, migrations.PhaseFinish} {
		t.Run(phase, func(t *testing.T) {
			w := newWorld(t)
			scenarios["inPlace"](w)
			w.acceptOldWrites()
			interrupt := func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				options := w.options
				options.Progress = func(p migrations.Progress) {
					if p.Phase == phase {
						cancel()
					}
				}
				report, err := migrations.Migrate(ctx, w.config, options)
				w.judge(migrations.Unfinished, report, err)
			}
			interrupt()
			w.rollback(migrations.RolledBack)
			w.wantContracted(w.crd("v1", oldSchema))
			w.populate("v1", "a")
			w.wantStored("a", "v1", oldContent)
			interrupt()
			w.migrate(migrations.Migrated)
			w.populate("v1", "a")
			w.wantStored("a", "v1", newContent)
		})
	}
}
