package engine

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

var (
	// A block of steps, and the rows of the table that follows it.
	documentedSteps = regexp.MustCompile("(?s)```yaml\n(- [^`]*)```\n\n\\| Before \\| After \\| Back \\|\n[-|]+\n(.*?)\n\n")
	codeSpan        = regexp.MustCompile("`([^`]*)`")
)

func TestTheReferenceShowsRealRuns(t *testing.T) {
	data, err := os.ReadFile("../../docs/reference/migration-file.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	examples := documentedSteps.FindAllStringSubmatch(page, -1)
	if tables := strings.Count(page, "| Before |"); tables != len(examples) {
		t.Errorf("%d of %d tables follow a block of steps", len(examples), tables)
	}
	var shown string
	for _, example := range examples {
		shown += example[1]
		kind := mustLoad(t, migrationText("v1", "v2", example[1])).Kinds()[0]
		for row := range strings.SplitSeq(example[2], "\n") {
			t.Run(row, func(t *testing.T) { checkRow(t, kind, row) })
		}
	}
	// TestFinalizerSteps runs the example of finalizer, which cannot cross versions.
	for field := range reflect.TypeFor[v1alpha1.Step]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "todo" && key != "finalizer" && !strings.Contains(shown, " "+key+":") {
			t.Errorf("no example has %s", key)
		}
	}
}

// checkRow takes | BEFORE | AFTER and EMITTED... | BACK | or | BEFORE | fails: MESSAGE | |.
func checkRow(t *testing.T, kind *Kind, row string) {
	var cells []string
	for _, span := range codeSpan.FindAllStringSubmatch(row, -1) {
		cells = append(cells, span[1])
	}
	read := func(text string) *jsontree.Node {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return mustParse(t, data)
	}
	object := func(version, fields string) *jsontree.Node {
		return read("apiVersion: example.com/" + version + "\nkind: Widget\nmetadata: {name: w, namespace: ns}\n" + fields)
	}
	forward, err := kind.Migrate(object("v1", cells[0]).Bytes(), "v2", Options{})
	if strings.Contains(row, "| fails: ") {
		wantError(t, err, cells[1])
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, "after", object("v2", cells[1]), forward.output)
	emitted := cells[2 : len(cells)-1]
	if len(emitted) != len(forward.Emitted) {
		t.Fatalf("it emits %d objects, and the table shows %d", len(forward.Emitted), len(emitted))
	}
	for i, text := range emitted {
		wantSame(t, "emitted", read(text), mustParse(t, forward.Emitted[i]))
	}
	back, err := kind.Migrate(forward.Object, "v1", Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, "back", object("v1", cells[len(cells)-1]), back.output)
}

func mustParse(t *testing.T, data []byte) *jsontree.Node {
	t.Helper()
	n, err := jsontree.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return n
}
