package engine

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Each action is tried on an object. What it says of itself has to be what it does.
func TestEveryStepStatesItsConduct(t *testing.T) {
	const object = "{l: [{name: a, v: x}], m: {k: {v: x}}, o: {v: x, 'n': 1}, z: 0, b: true}"
	arguments := map[string]string{
		"remove": "spec.o", "add": "spec.p", "move": "{from: spec.o, to: spec.p.q}", "copy": "{from: spec.o, to: spec.p}", "default": "{path: spec.p, value: 1}",
		"map": "{path: spec.o.v, values: {x: w}}", "cast": "{path: spec.z, from: integer, to: string}", "wrap": "spec.o", "unwrap": "spec.l", "dropZero": "spec.z",
		"mapToList": "{path: spec.m, key: name, value: value}", "listToMap": "{path: spec.l, key: name}", "filter": "{path: spec.l, keep: 'false'}",
		"set": "{spec.o.v: '1'}", "require": "{rule: 'true', message: m}", "call": "double\n  at: spec.o", "steps": "[]", "use": "", "todo": "",
		"negate": "{from: spec.b}", "finalizer": "{from: example.com/old}",
		"emit": `'{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}'`,
	}
	for field := range reflect.TypeFor[v1alpha1.Step]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		argument, isKnown := arguments[name]
		if isModifier := slices.Contains([]string{"at", "when", "only", "stash"}, name); isModifier || isKnown && argument == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			hop := Hop{Migration: mustLoad(t, migrationText("v1", "v1", "- "+name+": "+argument)).All()[0]}
			if slices.ContainsFunc(hop.AllEffects(), func(e Effect) bool { return e.Input == 0 || e.Output == 0 }) {
				t.Fatal("it states no Input or no Output")
			}
			before, e := widget(t, "v1", object), hop.Effects()[0]
			before.Get("metadata").Set("finalizers", jsontree.NewArray(jsontree.NewString("example.com/old")))
			result, err := Run([]Hop{hop}, before.Bytes(), Options{})
			if err != nil {
				t.Fatal(err)
			}
			after := mustParse(t, result.Object)
			changes := jsontree.Diff(before, after)
			isUnstated := func(c jsontree.Change) bool { return !slices.ContainsFunc(e.Writes(), c.Path.Overlaps) }
			if slices.ContainsFunc(changes, isUnstated) || (len(changes) == 0) != (e.Writes() == nil) {
				t.Errorf("it says that it writes %v, and gives %s", e.Writes(), result.Object)
			}
			before.Walk(func(path objpath.Path, value *jsontree.Node) bool {
				if !path.Under(e.Path) || value.Text() != "x" || e.Input == Thins || e.Obscures() || e.Output == Translated {
					return true
				}
				passage, isThere := e.Pass(path), false
				after.Each(passage.Path, func(_ objpath.Path, n *jsontree.Node) { isThere = isThere || n.Text() == "x" })
				if isThere == passage.Removed {
					t.Errorf("it says of %s %+v, and gives %s", path, passage, result.Object)
				}
				return true
			})
		})
	}
}
