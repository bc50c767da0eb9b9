package plan

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

const (
	oldContent = "{spec: {size: 1, tier: gold, hint: h, legacy: x, allow: [{ip: A}, {ip: B}]}, status: {ready: 2}}"
	newContent = "{spec: {replicas: 1, class: gold, allow: [{cidr: A}, {cidr: B}]}, status: {available: 2, hint: h}}"
	// halfContent is what the write of the spec leaves, and wroteSpec and pending are its mark.
	halfContent = "{spec: {replicas: 1, class: gold, allow: [{cidr: A}, {cidr: B}]}, status: {ready: 2}}"
	wroteSpec   = "crdshift spec.replicas spec.class spec.allow"
	pending     = "crdshift-pending status.hint"
	checked     = "{metadata: {annotations: {crdshift.dev/checked: run.1}}, "
)

func with(content string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(content)
}

func TestWhatIsWrittenIsTheLiveObjectConverted(t *testing.T) {
	runRows(t, newForward(), []row{
		{"as it was backed up", Object{Live: widget(1, 1, oldContent), History: backedUp(oldContent)}, newContent, ""},
		{"in the new shape", Object{Live: widget(1, 1, newContent)}, "", ""},
		{"less an element", Object{Live: widget(101, 2, with(oldContent, ", {ip: B}", "")), History: backedUp(oldContent)}, with(newContent, ", {cidr: B}", ""), ""},
		{"edited into the new shape", Object{Live: widget(101, 2, "{spec: {replicas: 9, class: c}}"), History: backedUp(oldContent)}, "", ""},
		{"in both shapes", Object{Live: widget(101, 2, "{spec: {size: 1, replicas: 9}}")}, problem.StepFailed, ""},
		{"in both once it was done", Object{Live: widget(101, 2, "{spec: {size: 1, replicas: 9}}"), Progress: Done}, problem.OldWriter, ""},
		{"invalid", Object{Live: widget(1, 1, "{spec: {size: many}}")}, problem.InvalidObject, ""},
	})
}

func TestAHalfWrittenChangeIsCompleted(t *testing.T) {
	unmarked := backedUp(oldContent) // as the first release made them
	unmarked.Latest().Marked = false
	runRows(t, newForward(), []row{
		{"with the old spec's value", Object{Live: widget(101, 2, halfContent, wroteSpec, pending), History: backedUp(oldContent)}, newContent, ""},
		{"with a newer status", Object{Live: widget(102, 2, with(halfContent, "ready: 2", "ready: 7"), wroteSpec, pending), History: backedUp(oldContent)}, with(newContent, "available: 2", "available: 7"), ""},
		{"with a newer spec", Object{Live: widget(102, 3, with(halfContent, "replicas: 1, ", ""), "crdshift spec.class", pending), History: backedUp(oldContent)}, with(newContent, "replicas: 1, ", ""), ""},
		{"without what someone has deleted", Object{Live: widget(102, 2, halfContent, wroteSpec), History: backedUp(oldContent)}, with(newContent, ", hint: h", ""), ""},
		{"with what admission has stripped", Object{Live: widget(101, 2, with(halfContent, "replicas: 1, ", "", "cidr: B", ""), wroteSpec, pending), History: backedUp(oldContent)}, newContent, ""},
		{"not if it has stripped the status", Object{Live: widget(102, 2, with(newContent, "available: 2, ", ""), wroteSpec, "crdshift/status status.available"), History: backedUp(oldContent)}, problem.InDoubt, ""},
		{"not without its backup", Object{Live: widget(101, 2, halfContent, wroteSpec, pending)}, problem.InDoubt, ""},
		{"with no mark, if it is untouched", Object{Live: widget(101, 2, halfContent), History: unmarked}, newContent, ""},
		{"and else not", Object{Live: widget(102, 2, with(halfContent, "ready: 2", "ready: 7")), History: unmarked}, problem.InDoubt, ""},
	})
}

func TestOnlyAStatusThatDependsOnTheSpecIsMarkedAsPending(t *testing.T) {
	for content, want := range map[string]bool{oldContent: true, with(oldContent, "hint: h, ", ""): false} {
		change := newForward().Plan(Object{Live: widget(1, 1, content), StatusApart: true})
		if got := change.Mark.Pending(objpath.Of("status", "hint")); got != want || change.Entry.Marked != want || (change.Mark != nil) != want {
			t.Errorf("%s: got the mark %v", content, change.Mark)
		}
	}
}

func TestAnOldDefaultIsKept(t *testing.T) {
	const bare, filled = "{spec: {image: a}}", "{spec: {image: a, class: basic}}"
	runRows(t, newForward(), []row{
		{"untouched", Object{Live: widget(1, 1, bare)}, filled, ""},
		{"labelled", Object{Live: widget(101, 1, bare), History: backedUp(bare)}, filled, ""},
		{"edited before the write", Object{Live: widget(101, 2, bare), History: backedUp(bare), Progress: Refused}, filled, ""},
		{"set at its new path", Object{Live: widget(101, 2, "{spec: {class: gold}}"), History: backedUp(bare)}, "", ""},
		{"deleted after the write", Object{Live: widget(102, 3, bare), History: backedUp(bare), Progress: Done}, "", ""},
		{"one or the other", Object{Live: widget(102, 3, bare), History: backedUp(bare)}, problem.InDoubt, ""},
		{"created in the old shape", Object{Live: widget(101, 1, "{spec: {size: 1}}")}, "{spec: {replicas: 1, class: basic}}", ""},
		{"created in the new", Object{Live: widget(101, 1, "{spec: {replicas: 1}}")}, "", ""},
	})
}

func TestWhatAnotherCRDHasPruned(t *testing.T) {
	const (
		oldSpec, newSpec = "{spec: {size: 1, tier: gold, allow: [{ip: A}]}}", "{spec: {replicas: 1, class: gold, allow: [{cidr: A}]}}"
		prunedByNew      = "{spec: {class: standard, allow: [{}]}}"
		prunedByOld      = "{spec: {tier: basic, allow: [{}]}}"
	)
	under := func(c *definition, o Object) Object {
		o.Intruders = after(c)
		return o
	}
	runRows(t, newForward(), []row{
		{"comes back if the generation is the same", under(newCRD, Object{Live: widget(101, 1, prunedByNew), History: backedUp(oldSpec)}), newSpec, problem.Restored},
		{"or one more, by a verified write", under(oldCRD, Object{Live: widget(102, 2, prunedByOld), History: verified(backedUp(oldSpec))}), newSpec, problem.Restored},
		{"is in doubt after an edit", under(newCRD, Object{Live: widget(101, 2, prunedByNew), History: backedUp(oldSpec)}), problem.InDoubt, ""},
		{"until a person has checked", under(newCRD, Object{Live: widget(102, 2, checked+prunedByNew[1:]), History: backedUp(oldSpec)}), prunedByNew, ""},
		{"a default in its place", under(newCRD, Object{Live: widget(101, 2, with(newSpec, "gold", "standard")), History: backedUp(oldSpec)}), problem.InDoubt, ""},
		{"an element that is not whole", under(newCRD, Object{Live: widget(101, 2, with(newSpec, "{cidr: A}", "{cidr: A}, {}")), History: backedUp(oldSpec)}), problem.InDoubt, ""},
		{"a value that only managedFields tells of", under(newCRD, Object{Live: widget(102, 3, newSpec, "late spec.size"), History: verified(backedUp(oldSpec))}), problem.InDoubt, ""},
		{"not if a step drops that anyway", under(newCRD, Object{Live: widget(102, 3, newSpec, "late spec.legacy"), History: verified(backedUp(oldSpec))}), "", ""},
		{"an edit that loses nothing", under(newCRD, Object{Live: widget(102, 3, with(newSpec, "replicas: 1", "replicas: 9")), History: backedUp(oldSpec)}), "", ""},
		{"a deletion once it is verified", under(newCRD, Object{Live: widget(102, 3, with(newSpec, "replicas: 1, ", "")), History: verified(backedUp(oldSpec))}), "", ""},
		{"written before its backup", under(newCRD, Object{Live: widget(101, 1, prunedByNew)}), problem.InDoubt, ""},
		{"and still in the old shape", under(newCRD, Object{Live: widget(101, 1, oldSpec)}), newSpec, ""},
		{"under a CRD that keeps the old fields", under(oldCRD, Object{Live: widget(101, 1, "{spec: {tier: gold}}")}), "{spec: {class: gold}}", ""},
	})
}

func TestAnEntryReplacesTheLastOnlyIfThatWasNeverWritten(t *testing.T) {
	edited := with(oldContent, "size: 1", "size: 9")
	for _, c := range []struct {
		name         string
		object       Object
		saved, later bool
	}{
		{"the same revision", Object{Live: widget(1, 1, oldContent)}, true, false},
		{"a status that no step touches", Object{Live: widget(101, 1, with(oldContent, "ready: 2", "ready: 2, beat: 5"))}, true, false},
		{"a status that one does", Object{Live: widget(101, 1, with(oldContent, "ready: 2", "ready: 5"))}, false, false},
		{"an edit, and a refused write", Object{Live: widget(101, 2, edited), Progress: Refused}, false, false},
		{"an edit, and no knowledge", Object{Live: widget(101, 2, edited)}, false, true},
	} {
		c.object.History, c.object.StatusApart = backedUp(oldContent), true
		if change := newForward().Plan(c.object); change.Saved != c.saved || change.Entry.Later != c.later {
			t.Errorf("%s: saved is %t, and later %t", c.name, change.Saved, change.Entry.Later)
		}
	}
}
