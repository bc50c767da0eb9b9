//go:build e2e

package migrations_test

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// moveToCogs aims at a release in which the Widgets are Cogs.
func (w *world) moveToCogs() {
	w.to(w.asKind("Cog", w.crd("v1", newSchema))).migration("v1", "v1", steps)
	w.texts[0] = strings.Replace(w.texts[0], "kind: Widget", "kind: Widget\n  toKind: Cog", 1)
	w.loadMigrations()
}

func TestAMoveOfTheSecondReleaseIsFinishedAndRolledBack(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, collectedCluster(t))
	rollBack := func() {
		t.Helper()
		w.rollback(migrations.RolledBack)
		for _, name := range []string{"a", "b", "c"} {
			w.wantStored(name, "v1", oldContent)
			equal(t, "the annotations", nil, w.get("v1", name).GetAnnotations())
		}
		equal(t, "the copies", 0, len(w.stored("cogs")))
	}
	w.restoreReleased("9da5f05-move")
	rollBack()

	w.restoreReleased("9da5f05-move")
	w.moveToCogs()
	w.migrate(migrations.Migrated)
	var want map[string]any
	w.parse(newContent, &want)
	for _, name := range []string{"a", "b", "c"} {
		cog := w.stored("cogs")[name]
		equal(t, "the copy of "+name, want, map[string]any{"spec": cog["spec"], "status": cog["status"]})
	}
	rollBack()
}
