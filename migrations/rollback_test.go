package migrations_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func TestRollbackLeavesAnEditOfAnObjectThatTheRunHadNotWritten(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "a", "b")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.patch("user", "v1", "b", "spec: {allow: [{ip: A}]}"))
	owners := w.owners("b")
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", unshaped())
	w.wantStored("b", "v1", unshaped(", {ip: B}", ""))
	equal(t, "the owners", owners, w.owners("b"))
}

func TestRollbackCarriesALaterStatusBack(t *testing.T) {
	t.Parallel()
	for method, setUp := range scenarios {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			w.migrate(migrations.Migrated)
			w.must(w.patch("new-operator", w.targetVersion(), "a", "status: {available: 7, phase: Down, hint: i}"))
			warnings := slices.DeleteFunc(remarks(w.rollback(migrations.RolledBack)), func(p migrations.Problem) bool { return p.Code == migrations.CodeOutage })
			equal(t, "the warnings", []migrations.Problem{}, warnings)
			w.wantStored("a", "v1", strings.NewReplacer("ready: 2", "ready: 7", "Up", "Down", "hint: h", "hint: i").Replace(oldContent))
			equal(t, "what the later writer owns", "{spec:{hint},status:{phase,ready}}", w.owners("a")["new-operator GROUP/v1"])
		})
	}
}

func TestWritesDuringARollbackAreNamedAndCarriedBack(t *testing.T) {
	t.Parallel()
	for name, moment := range map[string]func(*world) func(call) bool{
		"during the rewrite": func(*world) func(call) bool { return writing("/widgets/z") },
		"at the last moment": atTarget,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			withReshaping(w, "edited", "old-shaped", "status", "z")
			w.migrate(migrations.Migrated)
			w.before(moment(w), func() {
				w.check(w.apply("v1", "created", "{replicas: 7}"))
				w.check(w.patch("user", "v1", "edited", "spec: {size: null, replicas: 9}"))
				w.check(w.patch("user", "v1", "old-shaped", "spec: {size: 8}"))
				w.check(w.patch("operator", "v1", "status", "status: {available: 6}"))
			})
			report := w.wantInDoubt(w.rollback, migrations.Unfinished, "edited", "old-shaped", "status")
			w.must(w.patch("admin", "v1", "status", "status: {ready: null}"))
			w.followCure(report)
			w.rollback(migrations.RolledBack)
			w.wantStored("created", "v1", "spec: {size: 7}")
			w.wantStored("edited", "v1", unshaped("size: 1", "size: 9"))
			w.wantStored("old-shaped", "v1", unshaped("size: 1", "size: 8"))
			w.wantStored("status", "v1", unshaped("ready: 2", "ready: 6"))
		})
	}
}

// listUnderBridge matches the lists that follow the bridge of a run which converts in place.
func listUnderBridge(w *world) func(call) bool {
	var isBridged atomic.Bool
	return func(c call) bool {
		if c.writes(w.name()) && bytes.Contains(c.body, []byte("crdshiftStoredAs")) {
			isBridged.Store(true)
		}
		return isBridged.Load() && c.isList()
	}
}

// The stash would take one of the two values, and the old version show only the other.
func TestAnObjectThatGetsBothShapesUnderARollbacksBridgeIsNamed(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["webhook"](w)
	w.migrate(migrations.Migrated)
	w.before(listUnderBridge(w), func() { w.check(w.patch("user", "v1", "a", "spec: {size: 8}")) })
	w.wantInDoubt(w.rollback, migrations.Unfinished, "a")
}

func TestADroppedFieldComesBackToAStatusThatIsEditedInTheOldShape(t *testing.T) {
	w := newWorldWithNoHold(t)
	const schema = "spec: {type: object, properties: {%s: {type: integer}}}\nstatus: {type: object, properties: {%s}}"
	w.install(w.crd("v1", fmt.Sprintf(schema, "a", "ready: {type: integer}, gone: {type: integer}")))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.must(w.patch("operator", "v1", "w", "status: {ready: 2, gone: 3}"))
	w.to(w.crd("v2", fmt.Sprintf(schema, "b", "available: {type: integer}")))
	w.migration("v1", "v2", move("a", "b")+"\n- move: {from: status.ready, to: status.available}\n- remove: status.gone")
	w.migrate(migrations.Migrated)
	w.signalAt(os.Kill, 1, listUnderBridge(w), "rollback", w.name())
	w.must(w.patch("operator", "v1", "w", "status: {available: null, ready: 7}"))
	w.rollback(migrations.RolledBack)
	w.wantStored("w", "v1", "{spec: {a: 1}, status: {ready: 7, gone: 3}}")
}

// Only a bridge takes the old shape, in which a person has to write an object that is in doubt.
func TestAResumedRollbackReplacesSomeoneElsesCRDBeforeItNamesObjects(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["inPlace"](w)
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	live, closed := w.liveCRD(), w.watchUntilClosed("v1")
	live.Spec.Versions = w.options.CRDs[0].Spec.Versions
	_, err := w.crds().Update(t.Context(), live, metav1.UpdateOptions{FieldManager: "gitops"})
	w.must(err)
	await(w, "the end of the watch", closed)
	w.must(w.patch("user", "v1", "a", "spec: {note: edited}"))
	w.signalAt(os.Kill, 1, func(c call) bool { return c.writes(w.name()) && bytes.Contains(c.body, []byte(marks.RollingBack)) }, "rollback", w.name())
	w.wantProblem(w.rollback(migrations.Unfinished).Problems, migrations.CodeInDoubt, "someone else's CRD", "a")
	w.must(w.patch("admin", "v1", "a", "spec: {legacy: false}"))
	equal[any](t, "the dropped field", false, valueAt(w.get("v1", "a").Object, "spec.legacy"))
}

func TestAnEditJustBeforeTheHoldOfARollbackIsNotLost(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	w.to(w.crd("v2", withExtra)).migrate(migrations.Migrated)
	w.before(func(c call) bool { return c.writes(w.name()) && bytes.Contains(c.body, []byte(marks.RollingBack)) }, func() { w.check(w.patch("user", "v2", "a", "spec: {extra: 9}")) })
	w.wantProblem(w.rollback(migrations.Unfinished).Problems, migrations.CodeEditedSince, "spec.extra", "a")
	equal[any](t, "the new field", int64(9), valueAt(w.get("v2", "a").Object, "spec.extra"))
	w.direct()
	w.must(w.patch("user", "v2", "a", "spec: {extra: null}"))
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", oldContent)
}

func TestTheSameCommandFinishesAfterAKillDuringItsOwnRollback(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	w.signalAt(syscall.SIGTERM, 1, writing("/widgets/b"), "migrate")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "rollback", w.name())
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeRunFailed, "run crdshift rollback")
	w.options.RollbackOnFailure = true
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
	w.wantStored("b", "v2", newContent)
}

func TestClustersThatShareABackupDirectoryKeepTheirOwnRuns(t *testing.T) {
	first := newWorld(t)
	first.options.BackupDir = t.TempDir()
	scenarios["inPlace"](first)
	unchanged := first.snapshot()
	first.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")

	cluster, err := testcluster.Start()
	first.must(err)
	t.Cleanup(cluster.Stop)
	other := newWorldOn(t, cluster)
	other.group, other.options.BackupDir = first.group, first.options.BackupDir
	other.install(other.crd("v1", twoFields))
	other.must(other.apply("v1", "w", "{a: 0}"))
	other.wantProblem(other.rollback(migrations.Refused).Problems, migrations.CodeRunFailed, "no run that changed this cluster's")
	for _, value := range []string{"1", "2", "3", "4"} {
		other.texts = nil
		other.to(other.crd("v1", twoFields)).migration("v1", "v1", "- set: {spec.a: '"+value+"'}")
		other.migrate(migrations.Migrated)
	}
	runs, err := filepath.Glob(filepath.Join(first.options.BackupDir, "[0-9]*"))
	first.must(err)
	equal(t, "the runs of both clusters", 1+3, len(runs))
	first.rollback(migrations.RolledBack)
	unchanged()
}
