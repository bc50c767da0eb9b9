package migrations_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/migrations"
)

// What goes wrong beside a run, and must not end in a false report.

func TestABackupThatIsDeletedDuringTheRunIsReported(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.options.BackupDir = t.TempDir()
	w.before(atTarget(w), func() {
		parts, err := filepath.Glob(filepath.Join(w.options.BackupDir, "*", "*-objects-*"))
		w.check(err)
		w.check(os.Remove(parts[0]))
	})
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeBackupFailed, "cannot be rolled back")
}

func TestARollbackThatTheBackupCannotNoteLeavesNothingUnfinished(t *testing.T) {
	w := newWorld(t)
	if !w.cluster.Full {
		t.Skip("the embedded server has no Secrets")
	}
	scenarios["inPlace"](w)
	w.intercept(func(c call) {
		if c.writes("/secrets") && !strings.Contains(string(c.body), "-crd-") {
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden","message":"exceeded quota"}`)
			return
		}
		c.forward()
	})
	w.options.RollbackOnFailure = true
	w.migrate(migrations.RolledBack)
	w.direct()
	_, err := migrations.Status(t.Context(), w.config, []string{w.name()}, w.options)
	equal(t, "the error of status", nil, err)
	w.wantStored("a", "v1", oldContent)
}

func TestTheBridgeKeepsARuleOnAFieldThatNoStepChanges(t *testing.T) {
	w := newWorld(t)
	const schema = "spec: {type: object, properties: {FIELD: {type: integer}, volume: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}"
	w.install(w.crd("v1", strings.Replace(schema, "FIELD", "size", 1)))
	w.must(w.apply("v1", "a", "{size: 1, volume: x}"))
	w.to(w.crd("v1", strings.Replace(schema, "FIELD", "replicas", 1))).migration("v1", "v1", renameSize)
	w.before(writing("/widgets/a"), func() {
		equal(t, "whether the edit is invalid", true, apierrors.IsInvalid(w.patch("user", "v1", "a", "spec: {volume: z}")))
	})
	w.migrate(migrations.Migrated)
}

func TestARollbackEndsAtOnceIfSomeoneAppliesItsTarget(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a")
	w.migrate(migrations.Migrated)
	w.before(atTarget(w), func() { w.sync(old) })
	w.wantProblem(w.rollback(migrations.Unfinished).Problems, migrations.CodeRunFailed, "someone else changed it")
	w.direct()
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", unshaped())
}

func TestNoEmittedObjectGoesWhileItsSourceHasNotGoneBack(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	w.migrate(migrations.Migrated)
	w.intercept(func(c call) {
		if c.writes("/widgets/a") {
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden","message":"not this one"}`)
			return
		}
		c.forward()
	})
	w.wantProblem(w.rollback(migrations.Unfinished).Problems, migrations.CodeWriteFailed, "not this one", "a")
	equal(t, "the emitted objects", 1, len(w.stored("gadgets")))
}

func TestAnEditAfterEtcdWasRestoredSurvivesARollback(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.options.BackupDir = t.TempDir()
	crds, err := w.cluster.Stored("apiextensions.k8s.io", "customresourcedefinitions")
	w.must(err)
	objects, err := w.cluster.Stored(w.group, "widgets")
	w.must(err)
	w.migrate(migrations.Migrated)

	closed := w.watchUntilClosed("v1")
	w.must(w.cluster.Store("apiextensions.k8s.io", "customresourcedefinitions", map[string][]byte{w.name(): crds[w.name()]}))
	w.must(w.cluster.Store(w.group, "widgets", objects))
	await(t, "the end of the watch", closed)
	w.must(w.patch("user", "v1", "a", "spec: {size: 30}"))
	_, _ = migrations.Rollback(t.Context(), w.config, w.name(), w.options) // it may refuse
	w.wantStored("a", "v1", strings.Replace(oldContent, "size: 3", "size: 30", 1))
}

func TestAManifestAppliesAtANewVersionThatAddsADefault(t *testing.T) {
	w := newWorld(t)
	const old, next = "spec: {type: object, properties: {a: {type: integer}}}", "spec: {type: object, properties: {a: {type: integer}, mode: {type: string, default: strict}}}"
	w.install(w.crd("v1", old))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.to(w.crd("v2", next, "v1", old)).migrate(migrations.Migrated)
	w.must(w.apply("v2", "w", "{a: 2}"))
}

func TestTheHookOfAnEarlierReleaseCountsEachObjectOnce(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.migrate(migrations.Migrated)
	w.texts = nil
	output, err := w.to(w.crd("v1", oldSchema)).command("migrate", "--allow-rollback").Output()
	w.must(err)
	equal(t, "whether it counts four objects", false, strings.Contains(strings.Join(strings.Fields(string(output)), " "), "Total 4"))
	w.wantStored("a", "v1", oldContent)
}

func TestAFinalizerIsRenamedAndComesBack(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.must(w.patch("operator", "v1", "w", "metadata: {finalizers: [example.com/old, example.com/other]}"))
	defer func() { w.check(w.patch("operator", "v1", "w", "metadata: {finalizers: null}")) }()
	w.to(w.crd("v1", twoFields)).migration("v1", "v1", "- finalizer: {from: example.com/old, to: example.com/new}")
	w.migrate(migrations.Migrated)
	equal(t, "the finalizers", []string{"example.com/new", "example.com/other"}, w.get("v1", "w").GetFinalizers())
	w.migrate(migrations.UpToDate)
	w.rollback(migrations.RolledBack)
	equal(t, "the finalizers", []string{"example.com/old", "example.com/other"}, w.get("v1", "w").GetFinalizers())
}
