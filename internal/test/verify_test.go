package test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/engine"
)

const (
	stringA  = `properties: {a: {type: string}}`
	stringB  = `properties: {b: {type: string}}`
	stringAB = `properties: {a: {type: string}, b: {type: string}}`
	integerA = `properties: {a: {type: integer}}`
)

const freeA = `properties: {a: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

func TestAcrossVersions(t *testing.T) {
	for name, c := range map[string]struct {
		v1, v2, steps string
		want          []string
	}{
		"a right rename":     {stringA, stringB, `move: {from: spec.a, to: spec.b}`, nil},
		"a forgotten rename": {stringA, stringB, ``, []string{"error Pruned: spec.a is not in the target", "error Pruned: spec.b is not in the target"}},
		"a misspelt destination": {stringA, stringAB, `move: {from: spec.a, to: spec.bb}, add: spec.b`,
			[]string{"error UnknownPath: neither schema has spec.bb", "error Pruned: take spec.a to spec.bb"}},
		"a misspelt field in when":              {stringA, stringA, `{when: self.spec.aa == "x", remove: spec.a}`, []string{"error UnknownPath: neither schema has spec.aa"}},
		"a misspelt at is one finding":          {stringA, stringA, `{at: spek, steps: [remove: a, remove: b]}`, []string{"error UnknownPath: neither schema has spek"}},
		"a field on its way":                    {stringA, stringB, `move: {from: spec.a, to: spec.tmp.x}, move: {from: spec.tmp.x, to: spec.b}`, nil},
		"a removal that only sometimes happens": {stringAB, stringB, `{when: has(self.spec.b), remove: spec.a}`, []string{"error Pruned: spec.a"}},
		"a field that require rules out": {stringAB, stringB, `require: {rule: "!has(self.spec.a)", message: m}`,
			[]string{"warning WebhookSkipsRequire: drops spec.a", "warning NoSpec: absent field"}},
		"a field that set leaves behind": {stringA, stringB, `{at: spec, set: {b: "self.?a"}}, add: spec.b`, []string{"error Pruned: spec.a"}},
		"an enum value with nowhere to go": {
			`properties: {a: {type: string, enum: [p, q, r]}}`, `properties: {a: {type: string, enum: [P, Q]}}`,
			`map: {path: spec.a, values: {p: P, q: Q}}`, []string{`error EnumValue: "r" has nowhere to go`},
		},
		"a new enum value with no way back": {
			`properties: {a: {type: string, enum: [p]}}`, `properties: {a: {type: string, enum: [p, q]}}`, ``, []string{`error EnumValue: "q" has nowhere to go`},
		},
		"a newly required field":      {stringA, stringA + `, required: [a]`, ``, []string{"error Invalid: spec.a: Required"}},
		"a default for it":            {stringA, stringA + `, required: [a]`, `default: {path: spec.a, value: x}`, nil},
		"a lower limit":               {stringA, `properties: {a: {type: string, maxLength: 200}}`, ``, []string{"error Invalid: spec.a: Too long"}},
		"a field that is merely kept": {stringAB, stringB + `, x-kubernetes-preserve-unknown-fields: true`, ``, []string{"warning Undeclared: does not name spec.a"}},
		"a shorter list": {
			`properties: {a: {type: array, items: {type: string}}}`, `properties: {a: {type: array, maxItems: 99, items: {type: string}}}`, ``, []string{"warning Smaller: spec.a"},
		},
		"text that is no number": {stringA, integerA, `cast: {path: spec.a, from: string, to: integer}`, []string{"error StepFailed: not a number (cast at m.yaml:7)"}},
		"text that is a number": {
			`properties: {a: {type: string, pattern: '^-?[0-9]{1,17}$'}}`, integerA, `cast: {path: spec.a, from: string, to: integer}`, nil,
		},
		"a duration": {stringA, integerA, `cast: {path: spec.a, from: duration, to: seconds}`, []string{"warning UncheckedText: well-formed duration"}},
		"YAML text": {
			stringA, `properties: {a: {type: object, required: [k], properties: {k: {type: boolean}}}}`,
			`cast: {path: spec.a, from: yaml, to: object}`, []string{"warning UncheckedText: well-formed yaml"},
		},
		"a map to a list": {
			`properties: {a: {type: object, additionalProperties: {type: integer}}}`,
			`properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {type: object, required: [k, v], properties: {k: {type: string}, v: {type: integer}}}}}`,
			`mapToList: {path: spec.a, key: k, value: v}`, nil,
		},
		"a conflict":                    {stringAB, stringB, `move: {from: spec.a, to: spec.b}`, []string{"error StepFailed: already holds a different value"}},
		"a way back that fails":         {integerA, integerA, `{at: spec.a, only: backward, set: {.: 1 / (self - self)}}`, []string{"error RoundTrip: division by zero", "error StepFailed: division by zero"}},
		"a require that nothing passes": {stringA, stringA, `require: {rule: "false", message: m}`, []string{"error NothingTested: 0 of those passed require"}},
		"a step that nothing needs":     {stringA, stringA, `{when: self.spec.a != self.spec.a, remove: spec.a}`, []string{"warning Unexercised: the remove at spec.a"}},
		"a step below no schema":        {freeA, freeA, `move: {from: spec.a.limts, to: spec.a.quota}, dropZero: spec.a`, []string{"warning Unexercised: no schema describes spec.a.limts"}},
		"a field that gets a schema":    {freeA, `properties: {a: {type: object}}`, ``, []string{"error Pruned: spec.a may hold anything"}},
		"a value that is given up":      {stringAB, stringB, `{remove: spec.a, stash: false}`, nil},
		"an open decision":              {stringA, stringA, `todo: "what of a?"`, []string{"error Todo: what of a?"}},
		"an invalid emitted object": {
			stringA, stringA, `emit: '{"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"c": 1}}'`, []string{"error InvalidEmit: has spec.c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantFindings(t, run(t, migration("v1", "v2", c.steps), Options{CRDs: widgets(t, c.v1, c.v2)}), c.want...)
		})
	}
}

func TestWithinOneVersion(t *testing.T) {
	for name, c := range map[string]struct {
		old, latest, steps string
		want               []string
	}{
		"a right removal":     {stringAB, stringB, `remove: spec.a`, nil},
		"a forgotten removal": {stringAB, stringB, ``, []string{"error Pruned: spec.a"}},
		"a changed default":   {`properties: {a: {type: string, default: x}}`, `properties: {a: {type: string, default: z}}`, ``, nil},
		"a step that repeats": {stringA, stringA, `{at: spec.a, set: {.: self + "s"}}`, []string{"error NotIdempotent: changes spec.a (set at m.yaml:7); a Migration within one version has to leave its own result alone: guard the step"}},
		"the same, guarded":   {stringA, stringA, `{at: spec.a, when: '!self.endsWith("s")', set: {.: self + "s"}}`, nil},
		"a default that comes back": {
			stringA, `properties: {a: {type: string, default: x}, b: {type: string}}`, `move: {from: spec.a, to: spec.b}`,
			[]string{"error NotIdempotent: filled in the new defaults", "error NotIdempotent: filled in the new defaults", "warning NameReused: spec.a",
				"warning ChangesNewObject: would stop a later run", "warning ChangesNewObject: would change spec.a"},
		},
		"a change to new objects": {stringA, stringAB, `{at: spec.b, set: {.: '"x"'}}`, []string{"warning ChangesNewObject: spec.b in an object that is valid only under the new schema"}},
		"no old schema":           {"", stringB, `remove: spec.a`, []string{"warning NoSchema: the old shape of v1 is unknown"}},
		"no old schema, and a step that repeats": {"", stringA, `{at: spec.a, set: {.: self + "s"}}`,
			[]string{"error NotIdempotent: changes spec.a", "warning NoSchema: unknown", "warning ChangesNewObject: spec.a"}},
	} {
		t.Run(name, func(t *testing.T) {
			opts := Options{CRDs: widgets(t, c.latest)}
			if c.old != "" {
				opts.OldCRDs = widgets(t, c.old)
			}
			wantFindings(t, run(t, migration("v1", "v1", c.steps), opts), c.want...)
		})
	}
}

func TestVersionsHaveToBeLinked(t *testing.T) {
	rename := migration("v1", "v2", `move: {from: spec.a, to: spec.b}`)
	wantFindings(t, run(t, rename, Options{CRDs: widgets(t, stringA, stringB, stringB)}), "error NoRoute: from v1 to v3", "error NoRoute: from v2 to v3")
	wantFindings(t, run(t, rename, Options{CRDs: widgets(t, "", stringB)}), "error NothingTested: both ends", "warning NoSchema: version v1")
	wantFindings(t, run(t, rename, Options{CRDs: widgets(t, "", stringB), OldCRDs: widgets(t, stringA)}))
	wantFindings(t, run(t, rename+migration("v2", "v3", `move: {from: spec.b, to: spec.a}`), Options{CRDs: widgets(t, stringA, "", stringA)}), "warning NoSchema: version v2")

	_, err := Run(t.Context(), load(t, strings.ReplaceAll(rename, "Widget", "Widgit")), Options{CRDs: widgets(t, stringA, stringB)})
	if err == nil || !strings.Contains(err.Error(), "Widgit.example.com") {
		t.Errorf("with no CRD for the kind: got %v", err)
	}
}

func TestEarlierReleasesPathsAreOnlyAWarning(t *testing.T) {
	migrations := migration("v1", "v1", `remove: spec.gone`) + migration("v1", "v1", `remove: spec.a`)
	wantFindings(t, run(t, migrations, Options{OldCRDs: widgets(t, stringAB), CRDs: widgets(t, stringB)}), "warning UnknownPath: spec.gone")
}

func TestStashHidesNoWrongInverse(t *testing.T) {
	steps := `{at: spec.a, set: {.: self + "s"}}, {at: spec.a, only: backward, set: {.: self}}`
	report := run(t, migration("v1", "v2", steps), Options{CRDs: widgets(t, stringAB, stringAB)})
	wantFindings(t, report, "warning Unexercised: the set at spec.a") // the way back changes nothing
	forward := report.Conversions[0]
	if diff := cmp.Diff([]string{"spec.a"}, forward.StashOnly); diff != "" || forward.RoundTrips != 60 {
		t.Errorf("%d round trips; only the stash brings back:\n%s", forward.RoundTrips, diff)
	}
}

func TestRoundTripCatchesAFunctionThatVaries(t *testing.T) {
	var calls atomic.Int64
	count := func(spec map[string]any) error { spec["a"] = calls.Add(1); return nil }
	set, err := engine.Load(documents(t, migration("v1", "v2", `{at: spec, call: count}`)), engine.LoadOptions{Funcs: map[string]engine.Call{"count": {Forward: count, Backward: count}}})
	if err != nil {
		t.Fatal(err)
	}
	report, err := Run(t.Context(), set, Options{CRDs: widgets(t, integerA, integerA), Objects: 5})
	if err != nil || report.Passed || !strings.Contains(text(report), "error RoundTrip: Widget v1 to v2\n") ||
		!slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Path == "spec.a" }) {
		t.Errorf("error %v, report:\n%s", err, text(report))
	}
}

func TestFailureShowsASmallObjectThatFailsAsAGoldenFile(t *testing.T) {
	spec := `properties: {a: {type: string}, b: {type: string}, c: {type: integer}, d: {type: array, items: {type: string}}}`
	migrations := migration("v1", "v2", `{at: spec, when: self.c == 77, set: {b: self.a}}`)
	opts := Options{CRDs: widgets(t, spec, spec), Seed: 5}
	report := run(t, migrations, opts)
	wantFindings(t, report, "error StepFailed: absent field")
	if diff := cmp.Diff(map[string]any{"c": int64(77)}, report.Findings[0].Object.Get("spec").Map()); diff != "" {
		t.Error(diff)
	}
	if first, again := text(report), text(run(t, migrations, opts)); first != again || !strings.Contains(first, "(seed 5)") {
		t.Errorf("one seed gave two reports, or was not printed:\n%s\n%s", first, again)
	}
	dir := writeFiles(t, map[string]string{"a.in.yaml": toYAML(report.Findings[0].Object), "a.error": "absent field"})
	wantFindings(t, run(t, migrations, Options{GoldenDir: dir}))
}

func TestGoldenFilesTeachTheGenerator(t *testing.T) {
	migrations := migration("v1", "v2", `{at: spec, require: {rule: 'self.?a.orValue("").size() == 23', message: m}}`)
	opts := Options{CRDs: widgets(t, stringAB, stringAB)}
	wantFindings(t, run(t, migrations, opts), "error NothingTested: 0 of those")

	opts.GoldenDir, opts.Update = writeFiles(t, map[string]string{"a.in.yaml": widget("v1", "{a: twenty-three-characters}")}), true
	wantFindings(t, run(t, migrations, opts))
}
