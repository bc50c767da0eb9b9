package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/test"
)

const testedCRD = "../../testdata/go-function/crd.yaml"

func testedMigration(t *testing.T, steps string) string {
	return filepath.Join(writeFiles(t, map[string]string{"m.yaml": `apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: m}
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v2
  steps:
  - map: {path: spec.tier, values: {silver: SILVER, gold: GOLD}}
  - ` + steps}), "m.yaml")
}

func TestTestExitStatus(t *testing.T) {
	golden := filepath.Dir(testedCRD)
	for _, c := range []struct {
		step   string
		args   []string
		status int
		want   string
	}{
		{"remove: spec.legacy", []string{"--crd", testedCRD, golden, "--seed", "9"}, 0, "PASS: 0 errors, 0 warnings (seed 9)"},
		{"remove: spec.legacy", []string{golden}, 0, "no objects were generated"},
		{"remove: spec.legacey", []string{"--crd", testedCRD}, 1, "m.yaml:11\n  neither schema has spec.legacey"},
		{"todo: settle spec.legacy", []string{"--crd", testedCRD}, 1, "still open: settle spec.legacy"},
		{"delete: spec.legacy", []string{"--crd", testedCRD}, 2, "m.yaml:11: unknown step"},
		{"remove: spec.legacy", nil, 2, "nothing to test with"},
		{"remove: spec.legacy", []string{"--crd", testedCRD, "--objects", "0"}, 2, "at least 1"},
		{"remove: spec.legacy", []string{"--crd", testedCRD, "missing"}, 2, "missing"},
	} {
		got := crdshift(t, "", append([]string{"test", "-m", testedMigration(t, c.step)}, c.args...)...)
		said, silent := got.stdout, got.stderr
		if c.status == 2 {
			said, silent = silent, said
		}
		if got.status != c.status || !strings.Contains(said, c.want) || silent != "" {
			t.Errorf("%s with %q: want status %d and %q, got %+v", c.step, c.args, c.status, c.want, got)
		}
	}
}

func TestTestReportsJSON(t *testing.T) {
	got := crdshift(t, "", "test", "-m", testedMigration(t, "add: spec.tier"), "--crd", testedCRD, "-o", "json")
	var report test.Report
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil || got.status != 1 || strings.Contains(got.stdout, "null") {
		t.Fatalf("error %v, outcome %+v", err, got)
	}
	if len(report.Findings) != 1 || report.Findings[0].Code != "Pruned" || report.Findings[0].Object.Get("spec", "legacy") == nil || report.Conversions[0].Used == 0 {
		t.Errorf("got %s", got.stdout)
	}
}
