//go:build e2e

package migrations_test

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// withParam makes the last Migration one whose parameter has a value, and no stored object depends on that.
func (w *world) withParam(value string) {
	last := &w.texts[len(w.texts)-1]
	if before, after, has := strings.Cut(*last, "params: {class: "); has {
		*last = before + "params: {class: " + value + after[strings.Index(after, "}"):]
	} else {
		*last = strings.Replace(*last, "kind: Widget", "kind: Widget\n  params: {class: "+value+"}", 1)
	}
	w.loadMigrations()
}

func TestAWebhookWithOtherParametersIsRefused(t *testing.T) {
	t.Parallel()
	t.Run("for conversions", func(t *testing.T) {
		w := newWorld(t)
		w.migration("v1", "v2", steps)
		w.withParam("theirs")
		_, withWebhook := w.serve()
		w.install(w.crd("v1", oldSchema))
		w.populate("v1", "a")
		w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema))).withParam("ours")
		w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWebhookDiffers, "--param")
		w.withParam("theirs")
		w.migrate(migrations.Migrated)
	})
	t.Run("for old writes", func(t *testing.T) {
		w := newWorld(t)
		w.install(w.crd("v1", "spec: {type: object, properties: {size: {type: integer}}}"))
		w.must(w.apply("v1", "a", "{size: 1}"))
		w.to(w.crd("v1", "spec: {type: object, properties: {replicas: {type: integer}}}")).migration("v1", "v1", renameSize)
		w.withParam("theirs")
		w.acceptOldWrites()
		w.withParam("ours")
		w.wantProblem(w.migrate(migrations.Unfinished).Problems, migrations.CodeWebhookDiffers, "--param")
		w.withParam("theirs")
		w.migrate(migrations.Migrated)
	})
}
