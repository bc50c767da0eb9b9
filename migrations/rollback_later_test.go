package migrations_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// A rollback on the day after: objects have been edited and created since the run.

var withExtra = strings.Replace(newSchema, "    note:", "    extra: {type: integer}\n    note:", 1)

// integers returns a schema whose spec has those fields.
func integers(fields ...string) string {
	return "spec: {type: object, properties: {" + strings.Join(fields, ": {type: integer}, ") + ": {type: integer}}}\n" +
		"status: {type: object, properties: {ok: {type: boolean}}}"
}

func move(from, to string) string {
	return fmt.Sprintf("- move: {from: spec.%s, to: spec.%s}", from, to)
}

func (w *world) planRollback(want migrations.Outcome) *migrations.Report {
	w.Helper()
	report, err := migrations.PlanRollback(w.Context(), w.config, w.name(), w.options)
	return w.judge(want, report, err)
}

func TestRollbackCarriesEditsAndNewObjectsBack(t *testing.T) {
	t.Parallel()
	for method, setUp := range scenarios {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			version, untouched := w.targetVersion(), w.stored("widgets", "generation")["b"]
			w.migrate(migrations.Migrated)
			w.must(w.apply(version, "a", "{replicas: 4, note: edited, ports: [{name: http, number: 81}]}"))
			w.must(w.apply(version, "c", newSpec))
			w.options.Converter = nil // the backup has them

			writes := w.recordWrites()
			equal(t, "the prediction", 3, w.planRollback(migrations.Ready).CRDs[0].Objects.Changed)
			equal(t, "the writes of a dry run", nil, writes())

			w.rollback(migrations.RolledBack)
			w.wantStored("a", "v1", strings.NewReplacer("size: 3", "size: 4", "keep", "edited", "80", "81").Replace(oldContent))
			equal(t, "the object that nobody wrote", untouched, w.stored("widgets", "generation")["b"])
			equal(t, "the owners of the new object", map[string]string{"owner GROUP/v1": "{spec:{note,ports:{k:{name:http}:{.,name,port}},size}}"}, w.owners("c"))
			w.must(w.apply("v1", "c", "{size: 5}"))
			w.wantStored("c", "v1", "spec: {size: 5, legacy: true}")
		})
	}
}

func TestWhatHasNoWayBackIsRefusedOrBackedUpAndDropped(t *testing.T) {
	w := newWorld(t)
	w.options.BackupDir = t.TempDir()
	w.install(w.crd("v1", "spec: {type: object, properties: {size: {type: integer, maximum: 9}}}"))
	w.must(w.apply("v1", "large", "{size: 1}"))
	w.to(w.crd("v1", integers("replicas", "extra"))).migration("v1", "v1", move("size", "replicas"))
	w.migrate(migrations.Migrated)
	w.must(w.apply("v1", "large", "{replicas: 10}"))
	w.must(w.apply("v1", "new", "{replicas: 2, extra: 424242}"))
	unchanged := w.snapshot()
	problems := w.rollback(migrations.Refused).Problems
	w.wantProblem(problems, migrations.CodeEditedSince, "spec.size has no way back", "large")
	w.wantProblem(problems, migrations.CodeCreatedSince, "spec.extra has no way back", "new")
	unchanged()

	w.options.Force = true
	report := w.rollback(migrations.RolledBack)
	w.wantProblem(report.Warnings, migrations.CodeValueDropped, "spec.extra", "new")
	w.wantStored("large", "v1", "spec: {size: 1}")
	w.wantStored("new", "v1", "spec: {size: 2}")
	equal(t, "whether the backup has the dropped value", true, strings.Contains(backupText(t, w.options.BackupDir), `"extra":424242`))
}

// Both shapes of the field are valid under both CRDs, so only the backup can tell a resumed rollback which it has.
func TestAKilledRollbackCarriesNothingBackTwice(t *testing.T) {
	t.Parallel()
	for writes := 1; writes <= 4; writes++ {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			w := newWorld(t)
			w.install(w.crd("v1", integers("wait")))
			w.must(w.apply("v1", "edited", "{wait: 1}"))
			w.must(w.apply("v1", "untouched", "{wait: 2}"))
			w.to(w.crd("v1", integers("wait", "ms"))).migration("v1", "v1", `
- when: "!has(self.spec.ms)"
  set: {spec.wait: self.spec.wait * 1000, spec.ms: "1"}
- {only: backward, set: {spec.wait: self.spec.wait / 1000}}
- add: spec.ms`)
			w.migrate(migrations.Migrated)
			w.must(w.apply("v1", "created", "{wait: 3000000, ms: 1}"))
			w.must(w.patch("user", "v1", "edited", "spec: {wait: 7000000}"))
			w.signalAt(os.Kill, writes, func(c call) bool { return c.isWrite() && strings.Contains(c.URL.Path, "/widgets/") }, "rollback", w.name())
			w.rollback(migrations.RolledBack)
			w.wantStored("created", "v1", "spec: {wait: 3000}")
			w.wantStored("edited", "v1", "spec: {wait: 7000}")
			w.wantStored("untouched", "v1", "spec: {wait: 2}")
			equal(t, "the owners", map[string]string{"owner GROUP/v1": "{spec:{wait}}"}, w.owners("created"))
		})
	}
}

// threeReleases migrates a to b, and then b to c, which has a new field too. It returns the first run.
func threeReleases(w *world) (first string) {
	w.install(w.crd("v1", integers("a")))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.to(w.crd("v1", integers("b", "second"))).namedMigration("a-to-b", "v1", "v1", move("a", "b"))
	first = w.migrate(migrations.Migrated).Run
	w.to(w.crd("v1", integers("c", "second"))).namedMigration("b-to-c", "v1", "v1", move("b", "c"))
	w.migrate(migrations.Migrated)
	return first
}

func TestARollbackThroughSeveralRunsIsRefusedBeforeTheFirst(t *testing.T) {
	w := newWorld(t)
	w.options.Run = threeReleases(w)
	w.must(w.apply("v1", "w", "{c: 2, second: 3}"))
	unchanged := w.snapshot()
	w.wantProblem(w.planRollback(migrations.Refused).Problems, migrations.CodeEditedSince, "spec.second", "w")
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeEditedSince, "undoing run "+w.options.Run, "w")
	unchanged()

	w.must(w.apply("v1", "w", "{c: 2}"))
	equal(t, "the runs to undo", w.planRollback(migrations.Ready).Undone, w.rollback(migrations.RolledBack).Undone)
	w.wantStored("w", "v1", "spec: {a: 2}")
	equal(t, "the annotations", nil, w.liveCRD().Annotations)
	w.rollback(migrations.UpToDate)
	w.options.Run = "nonsense"
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeRunFailed, `"nonsense"`)
}

func TestADamagedBackupOfAnEarlierRunStopsTheRollbackBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	w.options.BackupDir = t.TempDir()
	w.options.Run = threeReleases(w)
	parts, err := filepath.Glob(filepath.Join(w.options.BackupDir, w.options.Run, "*-objects-*"))
	w.must(err)
	w.must(os.WriteFile(parts[0], []byte("damaged"), 0o600))
	unchanged := w.snapshot()
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeRunFailed, w.options.Run+") is damaged")
	unchanged()
}

func TestAFieldThatACRDHasAddedSinceTheRunNeedsAWayBackToo(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("a")))
	w.to(w.crd("v1", integers("b"))).migration("v1", "v1", move("a", "b"))
	run := w.migrate(migrations.Migrated).Run
	w.replaceCRD("v1", w.crd("v1", integers("b", "later")))
	w.must(w.apply("v1", "w", "{b: 1, later: 2}"))
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeRunFailed, "--run "+run)
	w.options.Run = run
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeCreatedSince, "spec.later", "w")
	w.must(w.apply("v1", "w", "{b: 1}"))
	w.rollback(migrations.RolledBack)
	w.wantStored("w", "v1", "spec: {a: 1}")
}

func TestAForcedRollbackKeepsACreatedCRDThatHasObjects(t *testing.T) {
	w := newWorld(t)
	w.to(w.crd("v1", integers("a"))).migrate(migrations.Migrated)
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeCreatedSince, "--force", "w")
	w.options.Force = true
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeEmitKept, "it stays")
	w.wantStored("w", "v1", "spec: {a: 1}")
	equal(t, "the annotations", nil, w.liveCRD().Annotations)
}

func TestAnEarlierReleaseRollsBackOnlyWhereThatIsAllowed(t *testing.T) {
	w := newWorld(t)
	threeReleases(w)
	w.must(w.apply("v1", "w", "{c: 2}"))
	w.texts = w.texts[:1]
	w.loadMigrations()
	w.to(w.crd("v1", integers("b", "second")))
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeHistoryConflict, `"b-to-c"`)

	w.options.AllowRollback = true
	equal(t, "the runs to undo", 1, len(w.plan(migrations.Ready).Undone))
	equal(t, "the runs undone", 1, len(w.migrate(migrations.Migrated).Undone))
	w.wantStored("w", "v1", "spec: {b: 2}")
	w.migrate(migrations.UpToDate)

	// A later release may have the schema of the first, and is no rollback.
	w.to(w.crd("v1", integers("a"))).namedMigration("b-to-a", "v1", "v1", move("b", "a"))
	equal(t, "the runs undone", nil, w.migrate(migrations.Migrated).Undone)
	w.wantStored("w", "v1", "spec: {a: 2}")
}

func TestAJobUndoesOnlyTheRunsOfItsOwnInstallation(t *testing.T) {
	w := newWorld(t)
	w.options.Installation = "blue"
	threeReleases(w)
	w.texts = w.texts[:1]
	w.loadMigrations()
	w.to(w.crd("v1", integers("b", "second")))
	unchanged := w.snapshot()

	w.options.AllowRollback, w.options.Installation = true, "green"
	if _, err := migrations.Migrate(t.Context(), w.config, w.options); err == nil || !strings.Contains(err.Error(), "/green has not made") {
		t.Errorf("got %v, want a refusal that names the installation", err)
	}
	unchanged()

	w.options.Installation = "blue"
	equal(t, "the runs undone", 1, len(w.migrate(migrations.Migrated).Undone))
}

// backupText returns all parts in a directory, unzipped.
func backupText(t *testing.T, dir string) string {
	t.Helper()
	var text strings.Builder
	parts, _ := filepath.Glob(filepath.Join(dir, "*", "*.json.gz")) // the pattern is right
	for _, part := range parts {
		reader, err := gzip.NewReader(strings.NewReader(readText(t, part)))
		if err == nil {
			_, err = io.Copy(&text, reader)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

// The old CRD has "a" and lacks "c", just as after the last move.
func TestEditsGoBackPastANameThatIsUsedAgain(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("a", "b", "other")))
	w.must(w.apply("v1", "w", "{a: 1, b: 2}"))
	w.namedMigration("free-a", "v1", "v1", "- remove: spec.a")
	w.namedMigration("b-to-c", "v1", "v1", move("b", "c"))
	w.namedMigration("c-to-a", "v1", "v1", move("c", "a"))
	w.to(w.crd("v1", integers("a", "other"))).migrate(migrations.Migrated)
	w.must(w.patch("user", "v1", "w", "spec: {other: 3}"))
	w.wantStored("w", "v1", "spec: {a: 2, other: 3}")
	w.rollback(migrations.RolledBack)
	w.wantStored("w", "v1", "spec: {a: 1, b: 2, other: 3}")
}
