package v1alpha1

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/crdshift/crdshift/internal/files/input"
)

const schemaFile = "migration.schema.json"

var update = flag.Bool("update", false, "rewrite the schemas")

func TestSchemaIsUpToDate(t *testing.T) {
	checkSchema(t, schemaFile, reflect.TypeFor[Migration]())
	checkSchema(t, "project.schema.json", reflect.TypeFor[Project]())
}

func checkSchema(t *testing.T, schemaFile string, of reflect.Type) {
	want, err := json.MarshalIndent(generateSchema(t, of), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	if want = append(want, '\n'); *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(got), string(want)); diff != "" {
		t.Errorf("%s is stale; run go generate ./api/...\n%s", schemaFile, diff)
	}
}

func validate(t *testing.T, doc input.Document) error {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	data, err := doc.JSON()
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Validate(value)
}

func TestExamplesSatisfyTheSchema(t *testing.T) {
	files, err := filepath.Glob("../../examples/*/migration.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, file := range files {
		docs, err := input.Read(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, doc := range docs {
			if err := validate(t, doc); err != nil {
				t.Errorf("%s:%d: %v", doc.File, doc.Line, err)
			}
		}
	}
}

func TestSchemaRejectsMistakes(t *testing.T) {
	for step, want := range map[string]string{
		`{rename: a}`:                                     "rename",
		`{at: a}`:                                         "oneOf",
		`{remove: a, add: b}`:                             "oneOf",
		`{remove: a, only: up}`:                           "forward",
		`{steps: [{move: {from: a}}]}`:                    "missing property 'to'",
		`{default: {path: a, value: 1, cel: "1"}}`:        "oneOf",
		`{cast: {path: a, from: string, to: float}}`:      "milliseconds",
		`{move: {from: a, to: b, onConflict: something}}`: "overwrite",
	} {
		docs, err := input.Parse("m.yaml", []byte("apiVersion: "+APIVersion+"\nkind: Migration\nmetadata: {name: m}\nspec: {group: g, kind: K, from: v1, to: v2, steps: ["+step+"]}"))
		if err != nil {
			t.Fatal(err)
		}
		if err := validate(t, docs[0]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", step, err, want)
		}
	}
}
