package managedfields

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const v1 = "example.com/v1"

// widgetCRD has the fields of both shapes, as far as their types decide on ownership.
const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              env: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [name], properties: {name: {type: string}}}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func documents(t *testing.T, text string) []input.Document {
	t.Helper()
	docs, err := input.Parse("test.yaml", []byte(text))
	check(t, err)
	return docs
}

func translator(t *testing.T) *Translator {
	t.Helper()
	crds, err := crd.FromDocuments(documents(t, widgetCRD))
	check(t, err)
	schema, err := crd.NewSchema(crds[0], "v1")
	check(t, err)
	translator, err := NewTranslator(schema)
	check(t, err)
	return translator
}

// widget returns an object with some top-level fields, and with these managedFields.
func widget(t *testing.T, content string, managedFields ...string) *jsontree.Node {
	t.Helper()
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: Widget, metadata: {name: a, managedFields: [%s]}, %s}", v1, strings.Join(managedFields, ", "), content))
	check(t, err)
	object, err := jsontree.Parse(text)
	check(t, err)
	return object
}

// applies, updates and updatesStatus each return an entry of managedFields, for what is owned in the spec or the status.
func applies(manager, spec string) string {
	return fmt.Sprintf("{manager: %s, operation: Apply, apiVersion: %s, fieldsV1: {f:spec: {%s}}}", manager, v1, spec)
}

func updates(manager, spec string) string {
	return strings.Replace(applies(manager, spec), "operation: Apply", "operation: Update", 1)
}

func atVersion(version, entry string) string {
	return strings.Replace(entry, v1, "example.com/"+version, 1)
}

func atTime(clock, entry string) string {
	return fmt.Sprintf("{time: '2026-01-01T%s:00Z', %s", clock, entry[1:])
}

func entriesOf(t *testing.T, object *jsontree.Node) Entries {
	t.Helper()
	entries, err := Of(object)
	check(t, err)
	return entries
}

func managed(t *testing.T, managedFields ...string) Entries {
	t.Helper()
	return entriesOf(t, widget(t, "", managedFields...))
}

// migrate runs steps, as the migrator does.
func migrate(t *testing.T, steps string, before *jsontree.Node) (after *jsontree.Node, _ Origin) {
	t.Helper()
	set, err := engine.Load(documents(t, `---
{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m},
  spec: {group: example.com, kind: Widget, from: v1, to: v1, steps: [`+steps+`]}}`), engine.LoadOptions{})
	check(t, err)
	result, err := set.Kinds()[0].Migrate(before.Bytes(), "v1", engine.Options{})
	check(t, err)
	after, err = jsontree.Parse(result.Object)
	check(t, err)
	return after, result.Origin
}

// wantOwners compares entries with lines of "MANAGER PATH", in any order. An entry at another version is "MANAGER@APIVERSION".
func wantOwners(t *testing.T, entries Entries, want ...string) {
	t.Helper()
	var got []string
	for _, e := range entries {
		manager := e.Manager
		if e.APIVersion != v1 {
			manager += "@" + e.APIVersion
		}
		e.set.Iterate(func(path fieldpath.Path) { got = append(got, manager+" "+path.String()) })
	}
	slices.Sort(got)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("owners (-want +got):\n%s", diff)
	}
}

func anyVersion(string) bool { return true }
