package transform

import (
	"testing"

	"github.com/crdshift/crdshift/migrations/internal/problem"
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
