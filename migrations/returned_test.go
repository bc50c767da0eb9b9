package migrations_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// After a finished run, a GitOps tool puts the old CRD back.

func (w *world) status() migrations.CRDStatus {
	w.Helper()
	report, err := migrations.Status(w.Context(), w.config, []string{w.name()}, w.options)
	w.must(err)
	return report.CRDs[0]
}

func TestMigrateBringsBackWhatTheOldCRDHasPruned(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(w *world, next *definition){
		"while it stands":           func(*world, *definition) {},
		"with the annotations gone": func(w *world, _ *definition) { w.dropAnnotations() },
		"once the new one is back":  func(w *world, next *definition) { w.replaceCRD("v1", next) },
		"after a kill": func(w *world, _ *definition) {
			last := "/widgets/edited"
			if !w.holds() { // a status that only gains values would be in doubt
				last += "/status"
			}
			w.signalAt(os.Kill, 1, writing(last), "migrate")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.options.NoGuard = true
			old, next := withReshaping(w, "edited", "reapplied", "status", "untouched")
			w.migrate(migrations.Migrated)
			w.must(w.apply("v1", "younger", "{replicas: 7}"))
			w.replaceCRD("v1", old)
			w.must(w.patch("operator", "v1", "status", "status: {beat: 2}"))
			w.must(w.patch("user", "v1", "edited", "spec: {image: b}"))
			w.must(w.apply("v1", "reapplied", strings.Replace(reshapingSpec, "size: 1", "size: 5", 1)))
			w.must(w.patch("user", "v1", "younger", "metadata: {labels: {a: b}}"))
			then(w, next)

			warnings := w.migrate(migrations.Migrated).Warnings
			w.wantStored("untouched", "v1", reshaped())
			w.wantStored("status", "v1", reshaped("beat: 1", "beat: 2"))
			w.wantStored("edited", "v1", reshaped("image: a", "image: b"))
			w.wantStored("reapplied", "v1", reshaped("replicas: 1", "replicas: 5"))
			w.wantProblem(warnings, migrations.CodeDataDestroyed, "spec.replicas", "younger")
			for name, want := range map[string]bool{"status": true, "untouched": false} {
				equal(t, "whether it names "+name, want, named(warnings, name, migrations.CodeRestored))
			}
			equal(t, "the problems of its status", []migrations.Problem{}, w.status().Problems)
		})
	}
}

func TestARollbackThatBringsAReturnedCRDBackSaysSo(t *testing.T) {
	w := newWorld(t)
	w.options.NoGuard = true
	scenarios["inPlace"](w)
	first := w.migrate(migrations.Migrated).Run
	w.replaceCRD("v1", w.crd("v1", oldSchema))
	w.migrate(migrations.Migrated)
	w.must(w.patch("user", "v1", "b", "spec: {replicas: 9}"))
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeCRDReturned, "--run "+first)

	// The edited object is in the old shape by now, which the earlier run cannot tell from a pruned one.
	w.options.Run = first
	problems := w.rollback(migrations.Unfinished).Problems
	w.wantProblem(problems, migrations.CodeInDoubt, "", "b")
	token := regexp.MustCompile(`checked=([\w.-]+)`).FindStringSubmatch(problems[0].Cure)[1]
	w.must(w.patch("user", "v1", "b", "metadata: {annotations: {crdshift.dev/checked: "+token+"}}"))
	equal(t, "whether the second rollback warns too", false, hasCode(w.rollback(migrations.RolledBack).Warnings, migrations.CodeCRDReturned))
	w.wantStored("a", "v1", oldContent)
	w.wantStored("b", "v1", strings.Replace(oldContent, "size: 3", "size: 9", 1))
}

func TestStatusAndHistory(t *testing.T) {
	w := newWorld(t)
	w.options.NoGuard = true
	first := threeReleases(w)
	status := w.status()
	equal(t, "the status", migrations.CRDStatus{
		Name: w.name(), Served: []string{"v1"}, Stored: []string{"v1"}, Includes: "b-to-c", Problems: []migrations.Problem{}, Warnings: []migrations.Problem{},
		OldWriters: []migrations.OldWriter{},
		LastRun:    &migrations.LastRun{ID: status.LastRun.ID, Began: status.LastRun.Began, State: "finished", AsLeft: true},
		LastReport: status.LastReport,
	}, status)
	equal(t, "the run of the last report", status.LastRun.ID, status.LastReport.Run)

	w.replaceCRD("v1", w.crd("v1", integers("b", "second")))
	status = w.status()
	w.wantProblem(status.Problems, migrations.CodeCRDReturned, "helm has put an older CRD back, which has no place for spec.c")
	equal(t, "what it includes", "a-to-b", status.Includes)

	w.signalAt(os.Kill, 2, writing(w.name()), "migrate")
	w.wantProblem(w.status().Problems, migrations.CodeRunUnfinished, "has not finished")
	runs := func(list func() (*migrations.HistoryReport, error)) (lines []string) {
		report, err := list()
		w.must(err)
		for _, r := range report.Runs {
			lines = append(lines, fmt.Sprint(r.Outcome, " ", r.Migrations, r.Objects, r.Bytes > 0, r.ID == first, r.Pruned))
		}
		return lines
	}
	prune := func() (*migrations.HistoryReport, error) {
		return migrations.PruneHistory(t.Context(), w.config, []string{w.name()}, w.options)
	}
	equal(t, "the runs", []string{
		"unfinished [b-to-c] 0 true false false", "migrated [b-to-c] 1 true false false", "migrated [a-to-b] 1 true true false",
	}, runs(prune))
	w.migrate(migrations.Migrated)
	runs(prune)
	equal(t, "the runs that are left", []string{"migrated [b-to-c] 1 true false false"},
		runs(func() (*migrations.HistoryReport, error) {
			return migrations.History(t.Context(), w.config, []string{w.name()}, w.options)
		}))
}
