package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func readMoveFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/move/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantSaid(t *testing.T, got outcome, status int, parts ...string) {
	t.Helper()
	wantOutcome(t, outcome{stderr: got.stdout + got.stderr, status: got.status}, status, "", parts...)
}

func TestConvertMovesADocumentAndListsTheOldNames(t *testing.T) {
	before := readMoveFile(t, "manifests.yaml")
	after := strings.NewReplacer("example.com/v1 #", "example.org/v1 #", "size:", "replicas:").Replace(before)
	t.Chdir("testdata/move")
	got := crdshift(t, "", "convert", "-m", "migration.yaml", "--crd", "crd.yaml", "manifests.yaml")
	wantOutcome(t, got, 1, after, "the key example.com/tier", "this rule is for example.com", "this refers to a Widget.example.com")
	if lines := strings.Join(regexp.MustCompile(`:\d+:`).FindAllString(got.stderr, -1), ""); lines != ":7::16::33::42:" {
		t.Errorf("it lists the lines %s", lines)
	}
	wantOutcome(t, crdshift(t, after, "convert", "-m", "migration.yaml", "--crd", "crd.yaml"), 1, after)
}

func TestDiffScaffoldsAMoveThatPassesTheTest(t *testing.T) {
	t.Chdir("testdata/move")
	wantSaid(t, crdshift(t, "", "diff", "old-crd.yaml", "crd.yaml"), 1, "breaking  CRDMoved    widgets.example.org", "FieldRemoved  spec.size")
	scaffold := crdshift(t, "", "diff", "old-crd.yaml", "crd.yaml", "--scaffold")
	wantSaid(t, scaffold, 0, "toGroup: example.org", "to: spec.replicas", "open decisions: 2;", "is taken for the successor", "spec.size: the move below is a guess")
	m := writeFiles(t, map[string]string{"m.yaml": todoLine.ReplaceAllString(scaffold.stdout, "")})
	wantSaid(t, crdshift(t, "", "diff", "old-crd.yaml", "crd.yaml", "-m", m), 0, "0 breaking, 3 handled")
	wantSaid(t, crdshift(t, "", "test", "-m", m, "--old-crd", "old-crd.yaml", "--crd", "crd.yaml"), 0, "moved to Widget.example.org v1: 300 objects")
}

func TestTestFindsWhatAMoveLoses(t *testing.T) {
	noSteps, _, _ := strings.Cut(readMoveFile(t, "migration.yaml"), "\n  - move")
	m := writeFiles(t, map[string]string{"m.yaml": noSteps + " []"})
	t.Chdir("testdata/move")
	wantSaid(t, crdshift(t, "", "test", "-m", m, "--old-crd", "old-crd.yaml", "--crd", "crd.yaml"), 1, "spec.size", "FAIL")
	wantSaid(t, crdshift(t, "", "test", "-m", "migration.yaml", "--crd", "crd.yaml"), 1, "NothingTested", "--old-crd")
}

func TestMovesThatCannotBeLoaded(t *testing.T) {
	move := readMoveFile(t, "migration.yaml")
	second := func(pairs ...string) string {
		return move + "---\n" + strings.NewReplacer(append(pairs, "to-example-org", "second")...).Replace(move)
	}
	for want, text := range map[string]string{
		"the objects' own group and kind": strings.Replace(move, "example.org", "example.com", 1),
		"spec.toGroup":                    strings.Replace(move, "example.org", "Not A Group", 1),
		"a kind has one destination":      second("example.org", "example.net"),
		"back to itself":                  second("example.org", "example.com", "example.com", "example.org"),
		"metadata.name":                   strings.NewReplacer("  toGroup: example.org\n", "", "spec.replicas", "metadata.name").Replace(move),
	} {
		wantOutcome(t, crdshift(t, "", "convert", "-m", writeFiles(t, map[string]string{"m.yaml": text})), 2, "", "m.yaml:", want)
	}
}
