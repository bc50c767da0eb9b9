package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

func widgetOf(t *testing.T, spec string) *jsontree.Node {
	t.Helper()
	return mustParse(t, []byte(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":`+spec+"}"))
}

func listOf(element string, count int) string {
	return "[" + strings.Repeat(element+",", count-1) + element + "]"
}

// aliased returns a JSON string of YAML that expands to more than 9 to the power of levels values.
func aliased(levels int) string {
	text := "a0: &a0 " + listOf("x", 9) + "\n"
	for i := 1; i < levels; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d %s\n", i, listOf(fmt.Sprint("*a", i-1), 9))
	}
	return fmt.Sprintf("%q", text)
}

func TestASmallObjectCannotGrowPastTheLimit(t *testing.T) {
	long := `"` + strings.Repeat(`a\n`, 30_000) + `"`
	spec := fmt.Sprintf(`{"l":%s,"s":%s,"o":{"s":%[2]s},"deep":%s}`, listOf("{}", 5000), long,
		strings.Repeat(`{"a":`, 900)+long+strings.Repeat("}", 900))
	set := func(cel string) string { return fmt.Sprintf("- at: spec\n  set:\n    x: %q", cel) }
	for name, steps := range map[string]string{
		"indentation":         "- cast: {path: spec.deep, from: object, to: yaml}",
		"escapes":             strings.Repeat("- set: {spec.s: json.encode(self.spec.s)}\n", 30),
		"copies of copies":    strings.Repeat("- copy: {from: spec, to: spec.a, onConflict: overwrite}\n- copy: {from: spec, to: spec.b, onConflict: overwrite}\n", 20),
		"set at each element": "- at: spec.l[*]\n  set: {x: object.spec.s}",
		"set of each element": "- set: {'spec.l[*].x': object.spec.l}",
		"default":             "- default: {path: 'spec.l[*].x', cel: object.spec.o}",
		"a long literal":      "- default: {path: 'spec.l[*].x', value: " + long + "}",
		"a list of strings":   set("self.l.map(e, self.s)"),
		"a list of objects":   set("self.l.map(e, self.o)"),
		"a list of lists":     set("self.l.map(e, self.l)"),
		"a list of keys":      set("self.l.map(e, {self.s: 1})"),
		"json.encode":         set("json.encode(self.l.map(e, self.s)).size()"),
		"json.decode":         set("cel.bind(o, json.decode(json.encode(self.o)).value(), self.l.map(e, o.s))"),
		"replace":             set("self.s.replace('a', self.s).size()"),
		"join":                set("self.l.map(e, self.s).join().size()"),
		"a separator":         set("self.l.map(e, '').join(self.s).size()"),
		"format":              set("'%s'.format([self.l.map(e, self.s)]).size()"),
		"flatten":             set("self.l.map(e, self.l).flatten().size()"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := mustLoad(t, migrationText("v1", "v2", steps)).Serve(widgetOf(t, spec), "example.com/v2", nil)
			wantError(t, err, "Widget w: spec")
			wantError(t, err, "the limit for one object is 8 MiB of JSON and 1000000 values")
		})
	}
}

func TestTheAliasesOfAllTextsShareOneLimit(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- cast: {path: 'spec.texts[*]', from: yaml, to: object}"))
	if got := serve(t, set, widgetOf(t, `{"texts":`+listOf(aliased(3), 45)+"}"), "v2"); got.Get("spec", "texts").Members()[44].Value.Get("a2").Len() != 9 {
		t.Errorf("got %.200s", got.Bytes())
	}
	_, err := set.Serve(widgetOf(t, `{"texts":`+listOf(aliased(5), 45)+"}"), "example.com/v2", nil)
	wantError(t, err, "spec.texts[1]: cannot cast from yaml to object: aliases add too many keys and values: the limit for one object is 100000")
}

func TestTheLimitIsOnTheObjectAndNotOnWhatStepsWrite(t *testing.T) {
	object := widgetOf(t, `{"s":"`+strings.Repeat("a", 1<<20)+`"}`)
	set := mustLoad(t, migrationText("v1", "v2", strings.Repeat("- set: {spec.s: self.spec.s}\n", 20)))
	if got := serve(t, set, object, "v2"); !jsontree.Equal(got.Get("spec"), object.Get("spec")) {
		t.Error("the spec has changed")
	}
}

func TestWhatAnObjectEmitsCountsAsItsOwn(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v1", `- at: spec.l[*]
  emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'c'}, 'data': {'s': object.spec.s}}"`))
	object := widgetOf(t, fmt.Sprintf(`{"l":%s,"s":%q}`, listOf("{}", 1000), strings.Repeat("a", 100_000)))
	_, err := set.Kinds()[0].Migrate(object.Bytes(), "v1", Options{})
	wantError(t, err, "the limit for one object")
}

func TestAStashOfLongPathsIsGivenUpBeforeItIsWritten(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- remove: spec[*][*].a"))
	object := widgetOf(t, fmt.Sprintf(`{%q:%s}`, strings.Repeat("k", 100_000), listOf(`{"a":1}`, 20_000)))
	_, err := set.Serve(object, "example.com/v2", nil)
	wantError(t, err, "Widget w: what the other version cannot hold takes megabytes")
}

func TestADenseObjectIsNotLeftOpen(t *testing.T) {
	const count = 2 * dense
	set := mustLoad(t, migrationText("v1", "v2", "- at: spec.l[*]\n  move: {from: a, to: b}\n- remove: spec.legacy"))
	object := widgetOf(t, `{"l":`+listOf(`{"a":1}`, count)+`,"legacy":1}`)
	output := object.Clone()
	if _, err := set.Serve(output, "example.com/v2", nil); err != nil {
		t.Fatal(err)
	}
	if opened := output.Opened(); opened > 100 || output.Get("spec", "l").Members()[count-1].Value.Get("b") == nil {
		t.Errorf("%d values are open in %.200s", opened, output.Bytes())
	}
	if !jsontree.Equal(object, serve(t, set, output, "v1")) {
		t.Error("it does not come back as it was")
	}
}
