package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

var renaming = migration("v1", "v2", `require: {rule: 'self.?spec.a.orValue("") != "bad"', message: a is bad}, move: {from: spec.a, to: spec.b}`)

func widget(version, spec string) string {
	return "apiVersion: example.com/" + version + "\nkind: Widget\nmetadata:\n  name: w\nspec: " + spec + "\n"
}

func TestGoldenFiles(t *testing.T) {
	type files = map[string]string
	v1, v2, bad := widget("v1", "{a: x}"), widget("v2", "{b: x}"), widget("v1", "{a: bad}")
	const secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: %}\n"
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"forward":               {files{"a.in.yaml": v1, "a.golden.yaml": v2}, ""},
		"backward, in a folder": {files{"d/a.in.yml": v2, "d/a.golden.yml": v1}, ""},
		"as Windows saves them": {files{"a.in.yaml": "\ufeff" + strings.ReplaceAll(bad, "\n", "\r\n"), "a.error": "\ufeffa is\r\nbad\r\n"}, ""},
		"another result":        {files{"a.in.yaml": v1, "a.golden.yaml": widget("v2", "{b: z}")}, "first at spec.b of Widget w"},
		"an extra object":       {files{"a.in.yaml": v1, "a.golden.yaml": v2 + "---\n" + v2}, "it has 1 object, not 2"},
		"a large integer":       {files{"a.in.yaml": widget("v1", "{a: 9007199254740993}"), "a.golden.yaml": widget("v2", "{b: 9007199254740992}")}, "differs"},
		"another message":       {files{"a.in.yaml": bad, "a.error": "other"}, "fails with another message"},
		"no failure":            {files{"a.in.yaml": v1, "a.error": "a is bad"}, "it converts, though"},
		"a failure":             {files{"a.in.yaml": bad, "a.golden.yaml": v2}, "a is bad"},
		"no expectation":        {files{"a.in.yaml": v1}, "neither"},
		"two expectations":      {files{"a.in.yaml": v1, "a.golden.yaml": v2, "a.error": ""}, "both"},
		"no input":              {files{"a.golden.yaml": v2}, "no input"},
		"another kind":          {files{"a.in.yaml": strings.ReplaceAll(v1, "Widget", "Widgit"), "a.golden.yaml": v2}, "none of its objects"},
		"a Secret differs": {
			files{"a.in.yaml": v1 + strings.ReplaceAll(secret, "%", "hunter2"), "a.golden.yaml": v2 + strings.ReplaceAll(secret, "%", "hunter3")}, "stringData.password of Secret s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := run(t, renaming, Options{GoldenDir: writeFiles(t, c.files)})
			// One file need not exercise both steps.
			report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool { return f.Code == "Unexercised" })
			if c.want == "" {
				wantFindings(t, report)
			} else {
				wantFindings(t, report, "error Golden: "+c.want)
			}
			if strings.Contains(text(report), "hunter") {
				t.Errorf("the report shows a Secret:\n%s", text(report))
			}
		})
	}
}

func TestGoldenDifferenceIsADiff(t *testing.T) {
	report := run(t, renaming, Options{GoldenDir: writeFiles(t, map[string]string{"a.in.yaml": widget("v1", "{a: x}"), "a.golden.yaml": widget("v2", "{b: z}")})})
	if got := report.Findings[0].Diff; !strings.Contains(got, " spec:\n-  b: z\n+  b: x\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestUpdate(t *testing.T) {
	same := "# stays\n" + widget("v2", "{b: x}")
	dir := writeFiles(t, map[string]string{
		"new.in.yaml": widget("v1", "{a: x}"), "back.in.yaml": widget("v2", "{b: x}"), "refused.in.yaml": widget("v1", "{a: bad}"),
		"same.in.yaml": widget("v1", "{a: x}"), "same.golden.yaml": same,
		"stale.in.yaml": widget("v1", "{a: x}"), "stale.golden.yaml": widget("v2", "{}"),
		"fixed.in.yaml": widget("v1", "{a: x}"), "fixed.error": "a is bad",
		"broken.in.yaml": widget("v1", "{a: x, b: z}"),
	})
	wantFindings(t, run(t, renaming, Options{GoldenDir: dir, Update: true}), "error Golden: already holds a different value")

	got := map[string]string{}
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), ".in.") {
			if got[entry.Name()], err = readText(filepath.Join(dir, entry.Name())); err != nil {
				t.Fatal(err)
			}
		}
	}
	block := func(version, field string) string {
		return strings.Replace(widget(version, "\n  "+field+": x"), "spec: ", "spec:", 1)
	}
	want := map[string]string{
		"new.golden.yaml": block("v2", "b"), "stale.golden.yaml": block("v2", "b"), "fixed.golden.yaml": block("v2", "b"),
		"back.golden.yaml": block("v1", "a"), "same.golden.yaml": same, "refused.error": "a is bad\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWrittenYAMLReadsBack(t *testing.T) {
	want := parse([]byte(`{"apiVersion":"v1","kind":"A","on":["y","no","~","1e3","0o7","0x1f","1_0","12:30","2020-01-01","","=","<<"," a\nb","a\n\n","\ttab","a: b","#"],` +
		`"<<":{"1":null,"n":[1.5,1e+30,9007199254740993,true,{},[]]}}`))
	dir := writeFiles(t, map[string]string{"a.yaml": toYAML(want)})
	got, err := readObjects(filepath.Join(dir, "a.yaml"))
	if err != nil || !jsontree.Equal(want, got[0]) {
		t.Errorf("error %v, from:\n%s", err, toYAML(want))
	}
}

func TestNothingToRunIsAnError(t *testing.T) {
	for want, opts := range map[string]Options{
		"nothing to test with":  {},
		"holds no golden files": {GoldenDir: t.TempDir()},
		"a.in.yaml:":            {GoldenDir: writeFiles(t, map[string]string{"a.in.yaml": "a: [\n"})},
		"nothing to update":     {CRDs: widgets(t, stringA, stringB), Update: true},
	} {
		if _, err := Run(t.Context(), load(t, renaming), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
