package diff

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestTheCommandWithTheClusterAsOld(t *testing.T) {
	cluster, dir := testcluster.Shared(t), t.TempDir()
	old := crdText(versionText("v1", true, object("a: {type: string}, b: {type: object, default: {q: 1, p: 2}, additionalProperties: {type: integer}}")))
	for name, text := range map[string]string{
		"old.yaml":     old,
		"new.yaml":     strings.Replace(old, "a: {type: string}, ", "", 1),
		"later.yaml":   strings.Replace(old, "{name: widgets.example.com}", "{name: widgets.example.com, labels: {app.kubernetes.io/version: 2.0.0}}", 1),
		"earlier.yaml": strings.Replace(old, "{name: widgets.example.com}", "{name: widgets.example.com, labels: {app.kubernetes.io/version: 1.9.0}}", 1),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	diff := func(args string) string {
		return cluster.Run(t, "cd "+dir+"; crdshift diff "+args+" || echo status $?")
	}
	if got := diff("cluster new.yaml --all"); !strings.Contains(got, "CRDAdded") {
		t.Errorf("before the CRD is installed:\n%s", got)
	}
	cluster.InstallCRD(t, crds(t, old)[0])
	for _, tt := range []struct{ args, want string }{
		{"cluster old.yaml", "0 breaking, 0 safe"},
		{"new.yaml", "widgets.example.com v1\n  breaking  FieldRemoved  spec.a: the API server will drop its data\n1 breaking, 0 safe\nstatus 1"},
		{"cluster new.yaml --scaffold | grep -v todo: >m.yaml", ""},
		{"old.yaml new.yaml -m m.yaml", "widgets.example.com v1\n  handled  FieldRemoved  spec.a: the API server will drop its data\n0 breaking, 1 handled, 0 safe"},
		{"missing.yaml new.yaml", "status 2"},
		{"old.yaml new.yaml --allow Nonsense", "status 2"},
	} {
		if got := diff(tt.args); got != tt.want {
			t.Errorf("diff %s:\n%s\nwant:\n%s", tt.args, got, tt.want)
		}
	}
	if got := diff("later.yaml earlier.yaml"); !strings.HasPrefix(got, "warning Downgrade: widgets.example.com") || !strings.HasSuffix(got, "0 breaking, 0 safe") {
		t.Errorf("want a hazard, and exit status 0:\n%s", got)
	}
	var report struct {
		Report
		Hazards []struct{ Code, CRD, Cause, Cure string }
	}
	if err := json.Unmarshal([]byte(diff("later.yaml earlier.yaml -o json")), &report); err != nil || len(report.Hazards) != 1 || report.Hazards[0].Cure == "" {
		t.Errorf("got %+v, %v; want one hazard", report, err)
	}
	if err := json.Unmarshal([]byte(diff("old.yaml old.yaml -o json")), &report); err != nil || report.Changes == nil {
		t.Errorf("got %+v, %v; want an empty list of changes", report, err)
	}
}
