package coverage

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func parse(t *testing.T, format string, args ...any) []input.Document {
	t.Helper()
	docs, err := input.Parse("test.yaml", fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

// steps compiles a flow sequence of steps, which run at spec.
func steps(t *testing.T, text string) Steps {
	t.Helper()
	set, err := engine.Load(parse(t, `{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m},
  spec: {group: example.com, kind: Widget, from: v1, to: v2, steps: [{at: spec, steps: [%s]}]}}`, text), engine.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return Of([]engine.Hop{{Migration: set.Kinds()[0].Migrations[0]}})
}

func schemaOf(t *testing.T, properties string) *crd.Schema {
	t.Helper()
	crds, err := crd.FromDocuments(parse(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]}}`, properties))
	if err != nil {
		t.Fatal(err)
	}
	s, err := crd.NewSchema(crds[0], "v1")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTraceAndBack(t *testing.T) {
	for _, c := range []struct{ steps, from, want string }{
		{`move: {from: a, to: b.c}, move: {from: b, to: d}`, "spec.a.x", "spec.d.c.x"},
		{`{at: "l[*]", move: {from: ., to: name}}`, "spec.l[*]", "spec.l[*].name"},
		{`{at: "[*]", move: {from: a, to: b}}`, "spec.part.a", "spec.part.b"},
		{`move: {from: m.key, to: b}`, "spec.m[*]", "spec.m[*]"},
		{`wrap: a`, "spec.a.x", "spec.a[*].x"},
		{`unwrap: a`, "spec.a[*].x", "spec.a.x"},
		{`mapToList: {path: a, key: k, value: v}`, "spec.a[*].x", "spec.a[*].v.x"},
		{`listToMap: {path: a, key: k, value: v}`, "spec.a[*].v.x", "spec.a[*].x"},
		{`listToMap: {path: a, key: k}`, "spec.a[*].k", "removed"},
		{`move: {from: a.x, to: b}, remove: a`, "spec.a.x", "spec.b"},
		{`move: {from: a.x, to: b}, remove: a`, "spec.a.y", "removed"},
	} {
		s, from := steps(t, c.steps), objpath.MustParse(c.from)
		fate := s.Trace(from)
		if indexed := s.Index().Trace(from); !reflect.DeepEqual(indexed, fate) {
			t.Errorf("%s: the index takes %s to %+v, and the steps to %+v", c.steps, from, indexed, fate)
		}
		got := fate.Path.String()
		if fate.Removed {
			got = "removed"
		}
		origins, _ := s.Origins(fate.Path)
		if got != c.want || !slices.ContainsFunc(origins, func(p objpath.Path) bool { return slices.Equal(p, from) }) {
			t.Errorf("%s takes %s to %s, want %s; back from there: %v", c.steps, c.from, got, c.want, origins)
		}
	}
}

func TestFillsAndGuards(t *testing.T) {
	s := steps(t, `default: {path: a, value: 1}, move: {from: a, to: b.c}, set: {d: "{}"}, require: {rule: has(self.b.c), message: m}`)
	for path, want := range map[string][2]bool{
		"spec.a": {false, true}, "spec.b": {true, false}, "spec.b.c": {true, true}, "spec.d.x": {true, false}, "spec.e": {false, false},
	} {
		if got := [2]bool{s.Fills(objpath.MustParse(path)), s.Guards(objpath.MustParse(path))}; got != want {
			t.Errorf("%s: filled and guarded are %v, want %v", path, got, want)
		}
	}
}

func TestGaps(t *testing.T) {
	old := schemaOf(t, `
    whole: {type: object, properties: {a: {type: string}, b: {type: string}}},
    part: {type: object, properties: {moved: {type: string}, left: {type: string}}},
    emptied: {type: object, properties: {moved: {type: string}}},
    removed: {type: object, properties: {misplaced: {type: string}, other: {type: string}}},
    maybe: {type: string}, mode: {type: string, enum: [a, b]}, count: {type: integer}`)
	target := schemaOf(t, `one: {type: string}, two: {type: string}, mode: {type: string, enum: [A]}, count: {type: integer, maximum: 9}`)
	s := steps(t, `move: {from: part.moved, to: one}, move: {from: emptied.moved, to: two}, move: {from: removed.misplaced, to: three}, remove: removed,
    {when: has(self.one), remove: maybe}, map: {path: mode, values: {a: A}}`)
	var got []string
	for _, gap := range s.Gaps(old, target) {
		got = append(got, fmt.Sprint([]string{"pruned", "enum", "narrowed", "smaller"}[gap.Kind], " ", gap.To, " ", gap.Value, " ", gap.Certain))
	}
	want := []string{
		"narrowed spec.count 10 false", "narrowed spec.count <nil> false",
		"pruned spec.maybe <nil> false",
		"enum spec.mode b true", "narrowed spec.mode <nil> false",
		"pruned spec.part.left <nil> true",
		"pruned spec.three <nil> true",
		"pruned spec.whole <nil> true",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
