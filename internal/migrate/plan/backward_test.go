package plan

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

func TestAFinishedRunIsUndone(t *testing.T) {
	live := func(generation int, content string, owners ...string) Object {
		return Object{Live: widget(200, generation, content, owners...), History: verified(backedUp(oldContent))}
	}
	underOld := live(2, "{spec: {tier: basic, allow: [{}, {}]}, status: {beat: 5}}", "operator/status status.available status.hint")
	underOld.Intruders = after(oldCRD)
	runRows(t, newBackward(true), []row{
		{"as the run left it", live(2, newContent), oldContent, ""},
		{"with a later status", live(2, with(newContent, "available: 2", "available: 7, beat: 5", "hint: h", "hint: i")), with(oldContent, "ready: 2", "ready: 7, beat: 5", "hint: h", "hint: i"), ""},
		{"with less of one", live(2, with(newContent, "available: 2, hint: h", "beat: 5")), with(oldContent, "ready: 2", "beat: 5", "hint: h, ", ""), ""},
		{"with an edit that was undone", live(4, newContent), oldContent, ""},
		{"with an edit", live(3, with(newContent, "replicas: 1", "replicas: 9")), problem.EditedSince, ""},
		{"with an edit of a field that stays", live(3, with(newContent, "replicas: 1", "replicas: 1, image: b")), problem.EditedSince, ""},
		{"pruned by the old CRD", underOld, with(oldContent, "ready: 2", "ready: 2, beat: 5"), problem.Restored},
		{"created since", Object{Live: widget(200, 1, "{spec: {image: a}}")}, problem.CreatedSince, ""},
		{"created during the rollback, in the old shape", Object{Live: widget(200, 1, oldContent)}, "", ""},
	})
}

func TestAnUnfinishedRunIsUndone(t *testing.T) {
	live := func(generation int, content string, owners ...string) Object {
		return Object{Live: widget(200, generation, content, owners...), History: backedUp(oldContent)}
	}
	restored := live(4, with(oldContent, "legacy: x, ", "", "ready: 2", "ready: 2, available: 7"))
	restored.Progress = Done
	runRows(t, newBackward(false), []row{
		{"not written", live(1, oldContent), "", ""},
		{"not written, and edited", live(2, with(oldContent, ", {ip: B}", "", "size: 1", "size: 9")), "", ""},
		{"half written", live(2, halfContent, wroteSpec, pending), oldContent, ""},
		{"written, and then by an old client", live(3, with(newContent, "replicas: 1", "replicas: 1, size: 9", "available: 2", "available: 2, ready: 7")), with(oldContent, "size: 1", "size: 9", "ready: 2", "ready: 7"), ""},
		{"a status by both", live(2, with(newContent, "available: 2", "available: 8, ready: 7")), problem.EditedSince, ""},
		{"without a dropped field, by the run or by a user", live(2, with(oldContent, "legacy: x, ", "", "size: 1", "size: 9")), problem.EditedSince, ""},
		{"the same once it is restored", restored, with(oldContent, "legacy: x, ", "", "ready: 2", "ready: 7"), ""},
		{"not reached", Object{Live: widget(200, 2, oldContent)}, "", ""},
		{"created in the new shape", Object{Live: widget(200, 1, newContent)}, problem.CreatedSince, ""},
	})
}

func TestACarryIsResumed(t *testing.T) {
	b := newBackward(true)
	b.IsNewShaped = func(live *jsontree.Node) bool { return cr.Generation(live) == 3 }
	b.Inverse = &Inverse{Kind: newForward().Facts.Kind(), NewAge: 1, New: must(crd.NewSchemas([]*definition{newCRD}))}
	b.Inverse.Old = NewTarget(b.oldSchema("v1"), b.Facts.OldSchemas)
	history := verified(backedUp(oldContent))
	edited := with(newContent, "replicas: 1", "replicas: 9")
	entry := b.Plan(Object{Live: widget(200, 3, edited), History: history, Bridged: true, StatusApart: true}).Entry
	entry.Number = 3

	carried := with(oldContent, "size: 1", "size: 9")
	spec, _, _ := strings.Cut(carried, "status:")
	const wroteSpec, pruned = "crdshift spec.size spec.hint", "{spec: {class: standard, allow: [{}, {}]}, "
	live := func(generation int, content string, intruders []Intruder, owners ...string) Object {
		return Object{Live: widget(300, generation, content, owners...), History: history.With(entry), Intruders: intruders}
	}
	runRows(t, b, []row{
		{"with its status unwritten", live(4, spec+"status: {available: 2, hint: h}}", nil, wroteSpec), carried, ""},
		{"with a later value for its spec", live(4, spec+"status: {ready: 2, hint: i}}", nil, wroteSpec, "crdshift/status status.ready"), with(carried, "hint: h", "hint: i"), ""},
		{"pruned by the new CRD", live(4, pruned+"status: {available: 2, hint: h}}", after(newCRD), wroteSpec), carried, problem.Restored},
		{"pruned, and edited", live(5, pruned+"status: {available: 2, hint: h}}", after(newCRD), wroteSpec), problem.InDoubt, ""},
		{"pruned after its last write", live(4, pruned+"status: {}}", after(newCRD)), problem.InDoubt, ""},
	})
}

// While someone has put the old CRD back, its webhook stores a write at the old version, without what the run has dropped.
func TestDroppedValuesReturnToAnObjectThatTheOldWebhookHasTakenBack(t *testing.T) {
	b := newBackward(true)
	b.Inverse = &Inverse{New: must(crd.NewSchemas([]*definition{newCRD})), Old: NewTarget(b.oldSchema("v1"), b.Facts.OldSchemas)}
	withWebhook := Intruder{Part: 3, schemas: []*crd.Schema{b.oldSchema("v1"), b.Upgraded}, converts: true}
	atV2 := func(object *jsontree.Node) *jsontree.Node { return withVersion(object, "v2") }
	history := verified(backedUp(oldContent))
	history.Latest().After = atV2(history.Latest().After)
	edited, want := atV2(widget(200, 3, with(newContent, "replicas: 1", "replicas: 9"))), with(oldContent, "size: 1", "size: 9")
	since := func(e journal.Entry) Object {
		return Object{Live: widget(300, 4, with(want, "legacy: x, ", "")), History: history.With(&e), Intruders: []Intruder{withWebhook}}
	}
	runRows(t, b, []row{
		{"after a later write of the run", since(journal.Entry{Before: edited, After: edited, Later: true, Number: 2}), want, ""},
		{"after a carry that did not land", since(journal.Entry{Before: edited, After: widget(200, 3, want), Later: true, Undoes: true, Number: 2}), want, ""},
	})
}

// Under the bridge someone has written the list in the new shape, before the run had backed it up.
func TestElementsThatTheOldCRDHasEmptiedAreInDoubt(t *testing.T) {
	live := func(allow string) Object {
		return Object{Live: widget(200, 3, with(oldContent, "[{ip: A}, {ip: B}]", allow)), Intruders: after(oldCRD)}
	}
	emptied := row{"emptied", live("[{}, {}]"), problem.InDoubt, ""}
	runRows(t, newForward(), []row{emptied})
	runRows(t, newBackward(false), []row{emptied, {"whole", live("[{ip: A}]"), "", ""}})
}
