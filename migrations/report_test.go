package migrations_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

func TestAnUnfinishedRunReportsOnlyWhatItHasDone(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a", "b", "c")
	cutAt := func(match func(call) bool) *migrations.Report {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.intercept(func(c call) {
			if !match(c) {
				c.forward()
				return
			}
			cancel()
			c.cut()
		})
		report, err := migrations.Migrate(ctx, w.config, w.options)
		return w.judge(migrations.Unfinished, report, err)
	}
	atBridge := cutAt(func(c call) bool { return c.Method == http.MethodPut && c.writes(w.name()) }).CRDs[0]
	equal(t, "the counts", migrations.Counts{}, atBridge.Objects)
	equal(t, "the dropped paths", []migrations.PathCount{}, atBridge.Dropped)

	report := cutAt(writing("/b/status"))
	equal(t, "the counts", migrations.Counts{Total: 2, Changed: 2}, report.CRDs[0].Objects)
	w.wantProblem(report.Warnings, migrations.CodeHalfWritten, "between two writes", "b")
}

func TestAFailedAutomaticRollbackIsReported(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "a", "b")
	w.intercept(func(c call) {
		if !c.writes("/widgets/b") {
			c.forward()
			return
		}
		w.check(w.patch("user", "v1", "a", "spec: {replicas: 9, size: 8}"))
		c.reply(403, `{"kind":"Status","reason":"Forbidden","message":"not this one"}`)
	})
	w.options.RollbackOnFailure = true
	report, err := migrations.Migrate(t.Context(), w.config, w.options)
	w.judge(migrations.Unfinished, report, err)
	w.wantProblem(report.Problems, migrations.CodeRollbackFailed, "default/a: spec.")
	w.wantProblem(report.Rollback.Problems, migrations.CodeInDoubt, "spec.replicas", "a")
	equal(t, "whether the error tells of both", true, strings.Contains(err.Error(), "not this one") && strings.Contains(err.Error(), "the rollback failed too"))

	output, _ := w.command("migrate", "--rollback-on-failure").Output()
	if text := string(output); !strings.Contains(text, "\nNot finished.") || strings.Contains(text, "nothing was changed") {
		t.Errorf("the program printed\n%s", text)
	}
}

// Programs compare against these texts, with the constants or without.
func TestTheConstantsKeepTheirValues(t *testing.T) {
	equal(t, "the methods and phases", "none create inPlace webhook check bridge rewrite verify finish rollback", strings.Join([]string{
		migrations.MethodNone, migrations.MethodCreate, migrations.MethodInPlace, migrations.MethodWebhook,
		migrations.PhaseCheck, migrations.PhaseBridge, migrations.PhaseRewrite, migrations.PhaseVerify, migrations.PhaseFinish, migrations.PhaseRollback,
	}, " "))
	equal(t, "the outcomes", []migrations.Outcome{"ready", "upToDate", "migrated", "rolledBack", "refused", "unfinished"},
		[]migrations.Outcome{migrations.Ready, migrations.UpToDate, migrations.Migrated, migrations.RolledBack, migrations.Refused, migrations.Unfinished})
}

func TestAReportHasValuesOnlyOnRequestAndNeverASecretOne(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.must(w.patch("user", "v1", "a", "spec: {note: hunter2}"))
	shows := func(report *migrations.Report) bool { return strings.Contains(fmt.Sprint(report), "hunter2") }
	equal(t, "the sample that nobody asked for", "", w.plan(migrations.Ready).CRDs[0].Sample)

	w.options.Sample, w.texts = true, nil
	w.migration("v1", "v1", steps+"\n- remove: spec.note")
	equal(t, "whether a sample shows a removed value", true, shows(w.plan(migrations.Ready)))

	w.texts = nil
	w.migration("v1", "v1", steps+"\n- {remove: spec.note, stash: false}")
	for _, report := range []*migrations.Report{w.plan(migrations.Ready), w.migrate(migrations.Migrated), w.rollback(migrations.RolledBack)} {
		equal(t, "whether it shows one with stash: false", false, shows(report))
		equal(t, "whether it names the field", true, strings.Contains(report.CRDs[0].Sample, "note:"))
	}
}
