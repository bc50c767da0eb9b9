//go:build e2e

package migrations_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func newWorldWithHold(t *testing.T) *world {
	w := newWorld(t)
	if !w.holds() {
		t.Skip("admission policies are off before Kubernetes 1.30")
	}
	return w
}

// wantHeld takes the answer to a write. `kubectl apply --force` and Flux delete an object at a 422.
func (w *world) wantHeld(what string, err error) {
	w.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "crdshift is migrating "+w.name()) {
		w.Errorf("%s: want the hold's 403, got %v", what, err)
	}
}

func TestTheHoldRefusesOnlyWhatCouldLoseAValue(t *testing.T) {
	w := newWorldWithHold(t)
	old, next := withReshaping(w, "a", "b", "leaving")
	w.must(w.patch("operator", "v1", "leaving", "metadata: {finalizers: [example.com/f]}"))
	w.must(w.widgets("v1").Delete(t.Context(), "leaving", metav1.DeleteOptions{}))
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")

	for _, patch := range []string{"spec: {size: 9}", "spec: {replicas: 9}", "spec: {allow: []}", "status: {ready: 9}", "status: {hint: mine}"} {
		w.wantHeld(patch+" of a half-written object", w.patch("user", "v1", "a", patch))
		w.wantHeld(patch+" of one that is still to come", w.patch("user", "v1", "b", patch))
	}
	w.wantHeld("an update with the old types", w.updateWithTypesOf(old, "a"))
	w.wantHeld("the old CRD", w.replaceSpec(old))
	w.wantHeld("the new CRD", w.replaceSpec(next))
	w.wantHeld("the CRD's deletion", w.crds().Delete(t.Context(), w.name(), metav1.DeleteOptions{}))

	for _, patch := range []string{"spec: {image: b}", "spec: {legacy: z}", "status: {beat: 5}", "metadata: {labels: {a: b}}"} {
		w.must(w.patch("user", "v1", "a", patch))
	}
	w.must(w.apply("v1", "created", "{size: 7}"))
	w.must(w.patch("operator", "v1", "leaving", "{metadata: {finalizers: null}, spec: {size: 0}}"))
	_, err := w.crds().Patch(t.Context(), w.name(), types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
	w.must(err)

	status, _ := migrations.Status(t.Context(), w.config, []string{w.name()}, w.options)
	equal(t, "whether status tells how to lift it", true, strings.Contains(fmt.Sprint(status), marks.LiftCommand(w.name())))

	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", reshaped("image: a", "image: b", "beat: 1", "beat: 5"))
	w.wantStored("b", "v1", reshaped())
	w.wantStored("created", "v1", "spec: {replicas: 7, class: basic}")
	w.must(w.patch("user", "v1", "a", "spec: {replicas: 9}"))
}

func TestCreatesAreHeldOnlyForTheLastPass(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	w.before(atTarget(w), func() { w.wantHeld("a create", w.apply("v1", "late", "{size: 7}")) })
	w.migrate(migrations.Migrated)
	w.must(w.apply("v1", "later", "{replicas: 7}"))
}

func TestAHoldLetsTheObjectsThatARunNamesBeEdited(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	w.before(writing("/widgets/a"), func() { w.check(w.apply("v1", "big", "{size: 101}")) })
	report := w.migrate(migrations.Unfinished)
	w.wantProblem(report.Problems, migrations.CodeInvalidObject, "less than or equal to 100", "big")
	w.wantProblem(report.Warnings, migrations.CodeHeld, marks.LiftCommand(w.name()))

	w.wantHeld("an edit of another object", w.patch("user", "v1", "a", "spec: {replicas: 9}"))
	w.must(w.apply("v1", "big", "{size: 99}"))
	w.must(w.apply("v1", "created", "{size: 7}"))
	w.direct()
	w.migrate(migrations.Migrated)
	w.wantStored("big", "v1", "spec: {replicas: 99}")
	w.wantStored("created", "v1", "spec: {replicas: 7}")
}

func TestAFailedRollbackLeavesTheObjectsThatItsUpgradeNamedEditable(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	var created sync.Once
	var isRollingBack atomic.Bool
	w.intercept(func(c call) {
		if bytes.Contains(c.body, []byte(marks.RollingBack)) {
			isRollingBack.Store(true)
		}
		switch {
		case !c.writes("/widgets/a"):
			c.forward()
		case isRollingBack.Load():
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden"}`)
		default:
			created.Do(func() { w.check(w.apply("v1", "big", "{size: 101}")) })
			c.forward()
		}
	})
	w.options.RollbackOnFailure = true
	report := w.migrate(migrations.Unfinished)
	w.wantProblem(report.Problems, migrations.CodeInvalidObject, "less than or equal to 100", "big")
	w.wantProblem(report.Problems, migrations.CodeRollbackFailed, "the rollback failed too")
	w.must(w.apply("v1", "big", "{size: 99}"))
}

func TestAHoldCanBeLiftedWithNoJournal(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.cluster.Run(t, marks.LiftCommand(w.name()))
	testcluster.Eventually(t, func() error { return w.patch("user", "v1", "b", "spec: {size: 9}") })
}

func TestAUserWhoMayNotHoldIsToldSo(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	w.runAs("")
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeNotHeld, "forbidden")
	w.wantStored("a", "v1", newContent)
}

func TestPlanSaysWhatARunCosts(t *testing.T) {
	w := newWorldWithHold(t)
	scenarios["inPlace"](w)
	output, err := w.command("plan").Output()
	w.must(err)
	for _, words := range []string{"The run adds up to 1 MiB to etcd", "s, it refuses others' changes to spec.hint"} {
		if !strings.Contains(string(output), words) {
			t.Errorf("no %q in\n%s", words, output)
		}
	}
}
