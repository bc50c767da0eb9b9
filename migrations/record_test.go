package migrations_test

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// What a run has said outlasts its process, and what becomes of its values afterwards is seen.

func TestStatusShowsTheLastReportUntilThereIsNewsOfItsOwn(t *testing.T) {
	w := newWorld(t)
	_, next := withReshaping(w, "a", "b")
	w.texts = nil
	w.migration("v1", "v1", "- remove: spec.legacy")
	w.migrate(migrations.Refused)
	equal(t, "the outcome", migrations.Refused, w.status().LastReport.Outcome)
	w.wantProblem(w.status().LastReport.Problems, migrations.CodeUnaccountedField, "spec.size", "a", "b")

	w.texts = nil
	w.reshaping("v1")
	w.replaceCRD("v1", next)
	w.must(w.patch("operator", "v1", "a", "status: {beat: 2}"))
	w.migrate(migrations.Migrated)
	w.migrate(migrations.UpToDate)
	last := w.status().LastReport
	equal(t, "the problems", []migrations.Problem{}, last.Problems)
	w.wantProblem(last.Warnings, migrations.CodeDataDestroyed, "spec.size", "a")
}

func TestARunWithNothingLeftToRewriteStillLeavesItsWarnings(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", integers("a")))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.to(w.crd("v1", integers("b"))).migration("v1", "v1", move("a", "b"))
	w.must(w.patch("user", "v1", "w", `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"a":1}}'}}`))
	w.replaceCRD("v1", w.options.CRDs[0])
	w.must(w.patch("operator", "v1", "w", "metadata: {labels: {a: b}}"))
	w.migrate(migrations.UpToDate)
	w.wantProblem(w.status().LastReport.Warnings, migrations.CodeDataDestroyed, "spec.a", "w")
}

func TestAValueThatTheOldOperatorErasesAfterTheRunIsNamed(t *testing.T) {
	w := newWorld(t)
	old, _ := withReshaping(w, "a", "b")
	w.migrate(migrations.Migrated)
	w.must(w.patch("user", "v1", "b", "spec: {replicas: 7, allow: [{cidr: A}]}"))
	equal(t, "the warnings", []migrations.Problem{}, w.status().Warnings)
	w.must(w.updateWithTypesOf(old, "a"))

	status := w.status()
	equal(t, "the problems", []migrations.Problem{}, status.Problems)
	w.wantProblem(status.Warnings, migrations.CodeValueLost, "spec.replicas", "a")
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeValueLost, "spec.replicas", "a")
}

// An API server that lags past the end of a run leaves an object so.
func TestAValueThatIsGoneAtTheSameGenerationComesBack(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"migrate", "rollback"} {
		t.Run(command, func(t *testing.T) {
			w := newWorld(t)
			withReshaping(w, "a", "b")
			w.migrate(migrations.Migrated)
			const key = namespace + "/a"
			w.must(w.cluster.Store(w.group, "widgets", map[string][]byte{key: []byte(strings.Replace(w.raw()[key], `,"replicas":1`, "", 1))}))
			w.wantProblem(w.status().Problems, migrations.CodeValueLost, "spec.replicas", "a")
			if command == "migrate" {
				w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeRestored, "spec.replicas", "a")
				w.wantStored("a", "v1", reshaped())
			} else {
				w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeRestored, "pruned", "a")
				w.wantStored("a", "v1", unshaped())
			}
			equal(t, "the problems", []migrations.Problem{}, w.status().Problems)
		})
	}
}
