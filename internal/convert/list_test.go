package convert

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/files/input"
)

const longListSteps = `  - move: {from: spec.size, to: spec.limits.size}
  - remove: spec.legacy
  - when: self.spec.limits.size % 50 == 0
    emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'c' + string(self.spec.limits.size % 150)}}"
`

// longList has items enough for several batches. change may alter each.
func longList(change func(i int, item string) string) string {
	var text strings.Builder
	text.WriteString("# top\napiVersion: v1\nitems: # all\n")
	for i := range 200 {
		text.WriteString(change(i, fmt.Sprintf(`# about %d
- apiVersion: example.com/v1
  kind: Widget
  metadata:
    name: w%[1]d
  spec:
    size: %[1]d # why
    legacy: 1
    text: |+
      - %s

`, i, strings.Repeat("x", 400))))
	}
	return text.String() + "kind: List\nmetadata: {}\n"
}

func TestALongListInBatchesIsAsItWouldBeWhole(t *testing.T) {
	at := func(index int, old, replacement string) string {
		return longList(func(i int, item string) string {
			if i != index {
				return item
			}
			return strings.Replace(item, old, replacement, 1)
		})
	}
	plain := at(-1, "", "")
	compact, err := yaml.YAMLToJSON([]byte(plain))
	if err != nil {
		t.Fatal(err)
	}
	indented, err := json.MarshalIndent(json.RawMessage(compact), "", "    ")
	if err != nil {
		t.Fatal(err)
	}
	typed := strings.NewReplacer("apiVersion: v1", "apiVersion: example.com/v1", "kind: List", "kind: WidgetList", "size: ", "size: 1")
	for name, c := range map[string]struct {
		text      string
		isBatched bool
	}{
		"YAML":                           {plain, true},
		"CRLF":                           {strings.ReplaceAll(plain, "\n", "\r\n"), true},
		"no last line end":               {strings.TrimSuffix(plain, "\n"), true},
		"items last":                     {"kind: List\n" + strings.TrimSuffix(plain, "\n\nkind: List\nmetadata: {}\n"), true},
		"JSON":                           {string(indented), true},
		"JSON on one line":               {string(compact), true},
		"a typed list":                   {typed.Replace(plain), true},
		"an emitted object comes later":  {at(199, "# about", "- {apiVersion: v1, kind: ConfigMap, metadata: {name: c0}}\n#"), true},
		"an item fails":                  {at(170, "legacy: 1", "limits: 1"), true},
		"an item does not parse":         {at(170, "legacy: 1", "legacy: ["), false},
		"an item is a template":          {at(170, "legacy: 1", "legacy: {{ .Values.a }}"), false},
		"an alias of another item":       {strings.Replace(at(170, "legacy: 1", "other: *a"), "legacy: 1", "other: &a 1", 1), false},
		"an anchor before the items":     {"a: &a 0\n" + strings.Replace(at(170, "legacy: 1", "size: *a"), "legacy: 1", "other: &a 1", 1), false},
		"a string that looks like items": {at(100, "legacy: 1", "other: \"a\n- b\n- c\""), false},
		"a string that looks like a key": {at(170, "legacy: 1", "other: \"a\nb: c\""), false},
	} {
		t.Run(name, func(t *testing.T) {
			set, err := load(migration("v1", "v2", longListSteps))
			if err != nil {
				t.Fatal(err)
			}
			converter, part := newConverter(t, Options{Migrations: set}), input.Split([]byte(c.text))[0]
			batched := &job{Converter: converter, File: File{Name: "f", Before: part.Text}}
			got, isBatched := batched.inBatches(input.NewParser("f"), part)
			if isBatched != c.isBatched {
				t.Fatalf("in batches: %t", isBatched)
			}
			if !isBatched {
				if len(batched.Notes)+len(batched.emitted) > 0 {
					t.Errorf("the attempt has left %v and %v", batched.Notes, batched.emitted)
				}
				return
			}
			whole := &job{Converter: converter, File: File{Name: "f", Before: part.Text}}
			want := whole.atOnce(input.NewParser("f"), part)
			if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Errorf("(-whole +batches):\n%s", diff)
			}
			if diff := cmp.Diff(whole.Notes, batched.Notes); diff != "" || len(whole.Notes) < 199 {
				t.Errorf("%d notes (-whole +batches):\n%s", len(whole.Notes), diff)
			}
		})
	}
}

func TestEachDropFromAWideMapHasItsLine(t *testing.T) {
	const count = 500
	set, err := load(migration("v1", "v2", "  - remove: spec[*].legacy\n"))
	if err != nil {
		t.Fatal(err)
	}
	text := "apiVersion: example.com/v1\nkind: Widget\nspec:\n"
	for i := range count {
		text += fmt.Sprintf("  k%d:\n    legacy: 1\n    kept: 1\n", i)
	}
	notes := newConverter(t, Options{Migrations: set}).Text("f", []byte(text), Role{}).Notes
	if len(notes) != count {
		t.Fatalf("got %d notes", len(notes))
	}
	for i, note := range notes {
		if note.Line != 5+3*i || note.Path != fmt.Sprintf("spec.k%d.legacy", i) {
			t.Fatalf("note %d is %+v", i, note)
		}
	}
}
