package engine

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// migrationText puts steps, written at the margin, on line 6 and after.
func migrationText(from, to, steps string) string {
	return fmt.Sprintf("apiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: m}\n"+
		"spec:\n  <<: {group: example.com, kind: Widget, from: %s, to: %s}\n  steps:\n  %s\n",
		from, to, strings.ReplaceAll(strings.TrimSpace(steps), "\n", "\n  "))
}

var testFuncs = map[string]Call{
	"double": {
		Forward:  func(self map[string]any) error { self["n"] = self["n"].(int64) * 2; return nil },
		Backward: func(self map[string]any) error { self["n"] = self["n"].(int64) / 2; return nil },
	},
	"fail":   {Forward: func(map[string]any) error { return errors.New("no") }},
	"rename": {Forward: func(self map[string]any) error { self["metadata"] = nil; return nil }},
}

func loadText(text string) (*Set, error) {
	docs, err := input.Parse("m.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return Load(docs, LoadOptions{Funcs: testFuncs})
}

func mustLoad(tb testing.TB, texts ...string) *Set {
	tb.Helper()
	set, err := loadText(strings.Join(texts, "---\n"))
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

func widget(tb testing.TB, version, spec string) *jsontree.Node {
	tb.Helper()
	data, err := yaml.YAMLToJSON([]byte("apiVersion: example.com/" + version + "\nkind: Widget\nmetadata: {name: w, namespace: ns}\nspec: " + spec))
	if err != nil {
		tb.Fatal(err)
	}
	object, err := jsontree.Parse(data)
	if err != nil {
		tb.Fatal(err)
	}
	return object
}

func serve(tb testing.TB, set *Set, object *jsontree.Node, version string) *jsontree.Node {
	tb.Helper()
	out, err := jsontree.Parse(object.Bytes())
	if err == nil {
		_, err = set.Serve(out, "example.com/"+version, nil)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

func wantSame(tb testing.TB, what string, want, got *jsontree.Node) {
	tb.Helper()
	if diff := cmp.Diff(want.Any(), got.Any()); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(tb testing.TB, err error, part string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		tb.Errorf("got error %v\nwant one with %q", err, part)
	}
}
