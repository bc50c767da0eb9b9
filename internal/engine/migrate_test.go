package engine

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

func migrate(t *testing.T, set *Set, from, to, spec string) *Result {
	t.Helper()
	result, err := set.Kinds()[0].Migrate(widget(t, from, spec).Bytes(), to, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestChainsRunBothWaysThroughThoseWithinAVersion(t *testing.T) {
	set := mustLoad(t,
		migrationText("v1beta1", "v1", "- move: {from: spec.b, to: spec.c}"),
		migrationText("v1alpha1", "v1beta1", "- move: {from: spec.a, to: spec.b}"),
		migrationText("v1beta1", "v1beta1", "- remove: spec.old"))
	if got := set.Kinds()[0].Latest(); got != "v1" {
		t.Errorf("the latest version is %s", got)
	}
	wantSame(t, "up", widget(t, "v1", "{c: 1}"), migrate(t, set, "v1alpha1", "v1", "{a: 1, old: 2}").output)
	wantSame(t, "down", widget(t, "v1alpha1", "{a: 1}"), migrate(t, set, "v1", "v1alpha1", "{c: 1}").output)
	wantSame(t, "served", widget(t, "v1", "{c: 1}").Get("spec"), serve(t, set, widget(t, "v1alpha1", "{a: 1, old: 2}"), "v1").Get("spec"))
	_, err := set.Kinds()[0].Migrate(widget(t, "v0", "{}").Bytes(), "v1", Options{})
	wantError(t, err, "no Migration of Widget leads from v0 to v1")
}

func TestAResultTellsWhereValuesWent(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v1", `
- at: spec
  steps:
  - move: {from: a.b, to: c.d}
  - copy: {from: e, to: f}
  - filter: {path: l, keep: self > 1}
  - set: {sum: self.g + 1}
  - remove: g
  - cast: {path: h, from: object, to: json}
  - default: {path: i, value: 1}`))
	result := migrate(t, set, "v1", "v1", "{a: {b: {z: 1}}, e: 2, l: [1, 2], g: 3, h: {j: 1}}")
	var got []string
	for _, m := range result.Moves() {
		got = append(got, fmt.Sprint(m.From, " to ", m.To, " ", m.Copied))
	}
	for _, d := range result.Dropped() {
		got = append(got, fmt.Sprintf("%s = %s dropped", d.Path, d.Value))
	}
	for _, path := range []string{"spec.c.d.z", "spec.sum", "spec.i"} {
		from, derived := result.Origin(objpath.MustParse(path))
		got = append(got, fmt.Sprint(path, " from ", from, " ", derived))
	}
	want := []string{
		"spec.e to spec.f true", "spec.l[1] to spec.l[0] false", "spec.a.b to spec.c.d false",
		"spec.g = 3 dropped", "spec.l[0] = 1 dropped",
		"spec.c.d.z from [spec.a.b.z] false", "spec.sum from [spec.g] true", "spec.i from [] false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEmittedObjectsJoinTheirSourcesNamespace(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v1", `- emit: "{'data': {'a': self.spec.a}, 'kind': 'ConfigMap', 'apiVersion': 'v1', 'metadata': {'name': self.metadata.name}}"`))
	got := fmt.Sprintf("%s", migrate(t, set, "v1", "v1", "{a: b}").Emitted)
	if want := `[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"w","namespace":"ns"},"data":{"a":"b"}}]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestASecondRunMustChangeNothing(t *testing.T) {
	for steps, want := range map[string]string{
		"- move: {from: spec.a, to: spec.b}":                                     "",
		"- remove: spec.z\n- move: {from: spec.a, to: spec.a.b}":                 "a second run changes spec.a.b (move at m.yaml:8)",
		"- set: {spec.b: self.spec.a}\n- remove: spec.a":                         "a second run fails",
		"- when: type(self.spec.a) == int\n  move: {from: spec.a, to: spec.a.b}": "",
	} {
		set := mustLoad(t, migrationText("v1", "v1", steps))
		err := set.Kinds()[0].CheckIdempotent(migrate(t, set, "v1", "v1", "{a: 1}"))
		if want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Error(err)
		}
	}
}
