package migrations_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/migrations"
)

// Others edit the very fields that the steps touch, at the worst moments.

const reshapingSpec = "{size: 1, image: a, legacy: x, hint: h, tier: gold, allow: [{ip: A}, {ip: B}]}"

// withReshaping installs the old CRD of testdata/reshaping with some objects, one write at a time.
func withReshaping(w *world, names ...string) (old, next *definition) {
	old, next = w.reshaping("v1")
	w.install(old)
	for _, name := range names {
		w.must(w.apply("v1", name, reshapingSpec))
		w.must(w.patch("operator", "v1", name, "status: {ready: 2, beat: 1}"))
	}
	w.to(next).options.Concurrency = 1
	return old, next
}

// reshaped returns what becomes of such an object, with pairs of texts replaced.
func reshaped(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(
		"{spec: {replicas: 1, image: a, class: gold, allow: [{cidr: A}, {cidr: B}]}, status: {available: 2, beat: 1, hint: h}}")
}

// unshaped is the same for an object that a rollback has restored.
func unshaped(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace("{spec: " + reshapingSpec + ", status: {ready: 2, beat: 1}}")
}

func TestAnEditAfterTheBackupIsNotUndoneFromIt(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		t.Run(map[bool]string{false: "in one run", true: "across a kill"}[killed], func(t *testing.T) {
			w := newWorldWithNoHold(t)
			withReshaping(w, "a", "element", "removed", "reshaped")
			edit := func() {
				w.check(w.patch("user", "v1", "element", "spec: {allow: [{ip: A}]}"))
				w.check(w.patch("user", "v1", "removed", "spec: {image: b, legacy: null}"))
				w.check(w.apply("v1", "reshaped", "{replicas: 9, image: b, class: gold}"))
			}
			if killed {
				w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
				edit()
				w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "element", "reshaped"))
			} else {
				w.before(writing("/widgets/a"), edit)
			}
			w.migrate(migrations.Migrated)
			w.wantStored("a", "v1", reshaped())
			w.wantStored("element", "v1", reshaped(", {cidr: B}", ""))
			w.wantStored("removed", "v1", reshaped("image: a", "image: b"))
			w.wantStored("reshaped", "v1", "{spec: {replicas: 9, image: b, class: gold}, status: {available: 2, beat: 1}}")
		})
	}
}

func TestAnEditOfAHalfWrittenObjectIsNamedAndStays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, killedAfter, patch string
		isInDoubt                bool
		want                     string
	}{
		{"of a field that no step names", "/widgets/a", "spec: {image: b}", false, reshaped("image: a", "image: b")},
		{"that wipes the field owners", "/widgets/a", "metadata: {managedFields: [{}]}", false, reshaped()},
		{"of the new spec", "/a/status", "spec: {replicas: null, allow: [{cidr: B}]}", true, reshaped("replicas: 1, ", "", "{cidr: A}, ", "")},
		{"of the old status", "/widgets/a", "status: {ready: 7, hint: h}", true, reshaped("available: 2", "available: 7")},
		{"of the pending field", "/widgets/a", "status: {hint: mine}", true, reshaped("hint: h", "hint: mine")},
		{"that deletes it once it is written", "/a/status", "status: {hint: null, available: null}", true, reshaped(", hint: h", "", "available: 2, ", "")},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			withReshaping(w, "a")
			w.signalAt(os.Kill, 1, writing(c.killedAfter), "migrate")
			w.must(w.patch("other", "v1", "a", c.patch))
			if c.isInDoubt {
				w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
			}
			w.migrate(migrations.Migrated)
			w.wantStored("a", "v1", c.want)
			for manager := range w.owners("a") {
				equal(t, "whether the migrator is left as "+manager, false, strings.HasPrefix(manager, "crdshift"))
			}
		})
	}
}

func TestAnEntryFromBeforeAPersonsCheckNoLongerCounts(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w)
	w.must(w.apply("v1", "a", "{hint: h}"))
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.patch("operator", "v1", "a", "status: {hint: mine}"))
	w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.patch("operator", "v1", "a", "status: {hint: h}")) // as the first entry meant to leave it
	w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
	w.migrate(migrations.Migrated)
	equal[any](t, "the hint", "h", valueAt(w.stored("widgets")["a"], "status.hint"))
}

func TestAStatusThatLooksWrittenBeforeItsSpecIsAnEdit(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "a")
	w.must(w.apply("v1", "b", "{hint: h}"))
	w.migrate(migrations.Migrated)
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "rollback", w.name())
	w.must(w.patch("operator", "v1", "b", "status: {hint: null}"))
	w.rollback(migrations.RolledBack)
	equal(t, "the deleted hint", nil, valueAt(w.stored("widgets")["b"], "spec.hint"))
}

func TestACheckedObjectKeepsTheSenseOfAReusedName(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, next := w.reshaping("v1")
	w.reuseName(old, next)
	w.install(old)
	w.must(w.apply("v1", "a", "{size: 1, title: t}"))
	w.to(next).signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.patch("user", "v1", "a", "spec: {replicas: 2, legacy: x}"))
	w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", "spec: {replicas: 2, class: basic, note: t}")
}

func TestARollbackTakesADroppedValueFromTheStashAndNotFromTheJournal(t *testing.T) {
	w := newWorld(t)
	if !w.cluster.Full {
		t.Skip("the embedded server has no Secrets, by whose writes the run is killed")
	}
	w.migration("v1", "v2", steps)
	_, withWebhook := w.serve()
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a")
	w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema))).signalAt(os.Kill, 1, isConfirmation, "migrate")
	w.must(w.patch("user", "v2", "a", "spec: {replicas: 4}")) // which gives it a second entry
	w.migrate(migrations.Migrated)
	w.must(w.patch("operator", "v1", "a", "status: {connectors: 9}"))
	w.rollback(migrations.RolledBack)
	equal[any](t, "the connectors", 9.0, valueAt(w.stored("widgets")["a"], "status.connectors"))
}

func TestARefusedRollbackNamesAHalfWrittenObjectThatWasEdited(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "a", "b")
	w.signalAt(os.Kill, 1, writing("/widgets/b"), "migrate")
	w.must(w.patch("user", "v1", "a", "spec: {replicas: null}"))
	w.must(w.patch("user", "v1", "b", "spec: {replicas: 9}"))
	w.wantProblem(w.wantInDoubt(w.rollback, migrations.Refused, "a").Warnings, migrations.CodeHalfWritten, "between two writes", "b")
}

func TestARollbackLeavesAReusedNameInAnObjectThatTheRunHasNotReached(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, next := w.reshaping("v1")
	w.reuseName(old, next)
	w.install(old)
	w.must(w.apply("v1", "a", "{size: 1}"))
	w.to(next).signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.must(w.apply("v1", "old", "{size: 1, note: text}"))
	w.must(w.apply("v1", "either", "{note: text}"))
	w.followCure(w.wantInDoubt(w.rollback, migrations.Refused, "either"))
	w.rollback(migrations.RolledBack)
	for _, name := range []string{"old", "either"} {
		equal[any](t, "the note of "+name, "text", valueAt(w.stored("widgets")[name], "spec.note"))
	}
}

func TestARunThatFailsInItsLastPassLooksOnceMore(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a", "b")
	w.intercept(func(c call) {
		switch {
		case c.writes("/widgets/b/status"):
			w.check(w.updateWithTypesOf(old, "a"))
			w.check(w.apply("v1", "c", "{size: 1}"))
		case c.writes("/widgets/c"):
			w.check(w.updateWithTypesOf(old, "b"))
		}
		c.forward()
	})
	w.wantInDoubt(w.migrate, migrations.Unfinished, "a", "b")
}

func TestADroppedFieldThatIsWrittenAtTheNewVersionDoesNotStopAHostedRun(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["hostedWebhook"](w)
	w.signalAt(os.Kill, 1, atTarget(w), "migrate")
	w.sync(w.crd("v2", newSchema+"\nother: {type: string}"))
	w.must(w.patch("user", "v2", "a", "spec: {replicas: 4}"))
	w.host()
	token := annotationInCure.FindStringSubmatch(w.wantInDoubt(w.migrate, migrations.Unfinished, "a").Problems[0].Cure)
	// The hosted webhook has ended, so the person's write goes straight to etcd.
	const key = namespace + "/a"
	checked := strings.NewReplacer(`"metadata":{`, `"metadata":{"annotations":{"`+token[1]+`":"`+token[2]+`"},`, `"replicas":4`, `"legacy":false,"replicas":4`)
	w.must(w.cluster.Store(w.group, "widgets", map[string][]byte{key: []byte(checked.Replace(w.raw()[key]))}))
	equal[any](t, "the dropped field", false, valueAt(w.stored("widgets")["a"], "spec.legacy"))
	w.host()
	w.migrate(migrations.Migrated)
	equal(t, "the dropped field", nil, valueAt(w.stored("widgets")["a"], "spec.legacy"))
}

func TestAnOldObjectThatIsCreatedInAConfirmedRunGetsTheOldDefaults(t *testing.T) {
	w := newWorld(t)
	if !w.cluster.Full {
		t.Skip("the embedded server has no Secrets, by whose writes the run is killed")
	}
	withReshaping(w, "a")
	w.signalAt(os.Kill, 1, isConfirmation, "migrate")
	w.must(w.cluster.Store(w.group, "widgets", map[string][]byte{namespace + "/b": fmt.Appendf(nil,
		`{"apiVersion":"%s/v1","kind":"Widget","metadata":{"name":"b","namespace":"default","uid":"b","generation":1},"spec":{"size":1}}`, w.group)}))
	w.migrate(migrations.Migrated)
	w.wantStored("b", "v1", "spec: {replicas: 1, class: basic}")
}

func isConfirmation(c call) bool {
	return c.isWrite() && strings.Contains(string(c.body), "-verified-")
}

func TestAnObjectWithNoFieldOwnersIsResumedToo(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a")
	w.must(w.patch("other", "v1", "a", "metadata: {managedFields: [{}]}"))
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", reshaped())
	equal(t, "the owners", map[string]string{}, w.owners("a"))
}

func TestAValueThatTheSpecTakesFromTheStatusIsTakenOnce(t *testing.T) {
	w := newWorldWithNoHold(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.must(w.patch("operator", "v1", "w", "status: {c: 5}"))
	w.to(w.crd("v1", twoFields)).migration("v1", "v1", "- move: {from: status.c, to: spec.b}")
	w.signalAt(os.Kill, 1, writing("/widgets/w"), "migrate")
	w.must(w.patch("user", "v1", "w", "spec: {b: null}"))
	w.wantInDoubt(w.migrate, migrations.Unfinished, "w")
	equal[any](t, "the spec", map[string]any{"a": 1.0}, w.stored("widgets")["w"]["spec"])
}

func TestAValueThatTheStatusTakesFromTheSpecIsTakenOnce(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "b")
	w.must(w.apply("v1", "a", "{hint: h}"))
	w.before(writing("/widgets/b"), func() { w.check(w.patch("operator", "v1", "a", "status: {hint: null}")) })
	w.wantInDoubt(w.migrate, migrations.Unfinished, "a")
	equal(t, "the hint", nil, valueAt(w.stored("widgets")["a"], "status.hint"))
}

func TestAnOldDefaultSurvivesOthersWrites(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, next := w.reshaping("v1")
	w.install(withoutDefault(old))
	for _, name := range []string{"a", "edited", "labelled", "set"} {
		w.must(w.apply("v1", name, "{image: a}"))
	}
	w.replaceCRD("v1", old)
	w.to(next).options.Concurrency = 1
	w.before(writing("/widgets/a"), func() {
		w.check(w.patch("user", "v1", "labelled", "metadata: {labels: {a: b}}"))
		w.check(w.patch("user", "v1", "edited", "spec: {image: b}"))
		w.check(w.patch("user", "v1", "set", "spec: {class: gold}"))
		w.check(w.apply("v1", "old", "{size: 1}"))
		w.check(w.apply("v1", "new", "{replicas: 1}"))
	})
	w.migrate(migrations.Migrated)
	for name, spec := range map[string]string{
		"a": "{image: a, class: basic}", "labelled": "{image: a, class: basic}", "edited": "{image: b, class: basic}",
		"set": "{image: a, class: gold}", "old": "{replicas: 1, class: basic}", "new": "{replicas: 1, class: standard}",
	} {
		equal(t, "the spec of "+name, w.object("v1", name, "spec: "+spec).Object["spec"], w.get("v1", name).Object["spec"])
	}
}

func TestAnEmittedObjectFollowsAnEditOfItsSource(t *testing.T) {
	w := newWorldWithNoHold(t)
	withEmit(w)
	w.before(writing("/widgets/a"), func() { w.check(w.patch("user", "v1", "a", "spec: {size: 9}")) })
	equal(t, "the emitted objects", 1, w.migrate(migrations.Migrated).CRDs[0].Objects.Emitted)
	equal[any](t, "the gadget", map[string]any{"replicas": 9.0}, w.stored("gadgets")["a"]["spec"])
	w.rollback(migrations.RolledBack)
	equal(t, "the gadgets", 0, len(w.stored("gadgets")))
}

func TestTheBridgeHasNoScalePathOrSelectableFieldThatAStepChanges(t *testing.T) {
	w := newWorld(t)
	old, next := w.reshaping("v1")
	selectable := w.cluster.Minor >= 31 // they are on by default from then
	if selectable {
		w.parse("[{jsonPath: .spec.tier}, {jsonPath: .spec.image}]", &old.Spec.Versions[0].SelectableFields)
	}
	w.install(old)
	w.must(w.apply("v1", "a", reshapingSpec))
	warnings := w.to(next).plan(migrations.Ready).Warnings
	w.wantProblem(warnings, migrations.CodeSuspended, "the scale subresource")
	if selectable {
		w.wantProblem(warnings, migrations.CodeSuspended, "the field selector spec.tier")
	}
	w.before(writing("/widgets/a"), func() {
		bridge := w.liveCRD().Spec.Versions[0]
		equal(t, "the scale subresource", nil, bridge.Subresources.Scale)
		if selectable {
			equal(t, "the selectable fields", old.Spec.Versions[0].SelectableFields[1:], bridge.SelectableFields)
		}
	})
	w.migrate(migrations.Migrated)
	scale, err := w.widgets("v1").Get(t.Context(), "a", metav1.GetOptions{}, "scale")
	w.must(err)
	equal[any](t, "the scale", map[string]any{"replicas": int64(1)}, scale.Object["spec"])
}

func TestAScalePathThatNoStepChangesIsServedThroughout(t *testing.T) {
	w := newWorld(t)
	old, _ := withReshaping(w, "a")
	w.texts = nil
	w.to(old).migration("v1", "v1", "- remove: spec.legacy")
	w.before(writing("/widgets/a"), func() {
		_, err := w.widgets("v1").Get(t.Context(), "a", metav1.GetOptions{}, "scale")
		w.check(err)
	})
	equal(t, "the warnings", []migrations.Problem{}, remarks(w.migrate(migrations.Migrated)))
}

// updateWithTypesOf does as a Go controller that adds a label: it sends back only the fields that it knows.
func (w *world) updateWithTypesOf(c *definition, name string) error {
	types, err := crd.NewSchema(c, "v1")
	w.must(err)
	object := w.get("v1", name)
	types.Prune(object.Object)
	object.SetLabels(map[string]string{"typed": "yes"})
	_, err = w.widgets("v1").Update(w.Context(), object, metav1.UpdateOptions{FieldManager: "operator"})
	return err
}

func TestWithNoHoldAnObjectThatTheOldOperatorHasErasedIsNamed(t *testing.T) {
	w := newWorldWithNoHold(t)
	old, _ := withReshaping(w, "a", "b")
	w.before(writing("/widgets/b"), func() { w.check(w.updateWithTypesOf(old, "a")) })
	report := w.migrate(migrations.Unfinished)
	w.wantProblem(report.Problems, migrations.CodeInDoubt, "has changed during the run", "a")
	w.wantProblem(report.Warnings, migrations.CodeNotHeld, "stop the operator")
}

func TestARollbackKeepsADroppedValueThatWasWrittenBetweenTwoAttempts(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["hostedWebhook"](w)
	w.options.Concurrency = 1
	interruptAfter := func(edit func()) {
		ctx, cancel := context.WithCancel(t.Context())
		w.before(writing("/widgets/a"), func() { edit(); cancel() })
		report, err := migrations.Migrate(ctx, w.config, w.options)
		w.judge(migrations.Unfinished, report, err)
	}
	interruptAfter(func() {
		w.check(w.patch("operator", "v1", "b", "status: {connectors: 9}"))
		w.check(w.patch("operator", "v2", "b", "status: {available: null}"))
	})
	w.host()
	interruptAfter(func() {})

	w.rollback(migrations.RolledBack)
	equal[any](t, "the connectors", 9.0, valueAt(w.stored("widgets")["b"], "status.connectors"))
}
