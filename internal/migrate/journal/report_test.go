package journal

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/migrate/problem"
)

func TestReportFormat1Opens(t *testing.T) {
	const stored = `{"format":1,"crd":"widgets.example.com","uid":"u","command":"migrate","run":"r","outcome":"unfinished","ended":"2026-03-01T10:15:00Z",
		"problems":[{"code":"InDoubt","cause":"why","cure":"how","objects":["default/a"]}]}`
	want := []Report{{
		Format: 1, CRD: "widgets.example.com", UID: "u", Command: "migrate", Run: "r", Outcome: "unfinished", Ended: time.Date(2026, 3, 1, 10, 15, 0, 0, time.UTC),
		Problems: []problem.Group{{Code: "InDoubt", Cause: "why", Cure: "how", Objects: []string{"default/a"}}},
	}}
	if diff := cmp.Diff(want, withReport(nil, []byte(stored))); diff != "" {
		t.Error(diff)
	}
}
