package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

func TestFinalizerSteps(t *testing.T) {
	const steps = "- finalizer: {from: cleanup, to: example.com/cleanup}\n- finalizer: {from: example.com/legacy}"
	page, err := os.ReadFile("../../docs/reference/migration-file.md")
	if err != nil || !strings.Contains(string(page), steps) {
		t.Errorf("the manual does not show these steps: %v", err)
	}
	set := mustLoad(t, migrationText("v1", "v2", "- add: spec.a")+"\n---\n"+migrationText("v2", "v2", steps))
	kind := set.Kinds()[0]
	object := func(version, metadata string) *jsontree.Node {
		return mustParse(t, fmt.Appendf(nil, `{"apiVersion":"example.com/%s","kind":"Widget","metadata":{"name":"w"%s}}`, version, metadata))
	}
	for old, want := range map[string]string{
		``: ``,
		`,"finalizers":["a","cleanup","example.com/legacy","b"]`:       `,"finalizers":["a","example.com/cleanup","b"]`,
		`,"finalizers":["cleanup","example.com/cleanup"]`:              `,"finalizers":["example.com/cleanup"]`,
		`,"deletionTimestamp":"t","finalizers":["example.com/legacy"]`: `,"deletionTimestamp":"t"`,
	} {
		result, err := kind.Migrate(object("v1", old).Bytes(), "v2", Options{Stash: true})
		if err != nil {
			t.Fatal(err)
		}
		wantSame(t, "migrated, with nothing in the stash", object("v2", want), result.output)
		wantSame(t, "the webhook leaves them", object("v2", old), serve(t, set, object("v1", old), "v2"))
	}
	back, err := RunBack(kind.Pending("v2", "v2"), object("v2", `,"finalizers":["example.com/cleanup"]`))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, "back", object("v2", `,"finalizers":["cleanup"]`), back)
	if kind.Migrations[0].ChangesFinalizers() || !kind.Migrations[1].ChangesFinalizers() {
		t.Error("only the second Migration changes finalizers")
	}
	_, err = kind.Migrate(object("v2", `,"deletionTimestamp":"t","finalizers":["cleanup"]`).Bytes(), "v2", Options{})
	wantError(t, err, "is being deleted")

	for want, text := range map[string]string{
		"put this step in a Migration within v2": migrationText("v1", "v2", steps),
		"can have an at":                         migrationText("v1", "v1", "- at: spec\n  finalizer: {from: a}"),
		"not a name for a finalizer":             migrationText("v1", "v1", "- finalizer: {from: a, to: 'b c'}"),
		"leaves finalizers with the originals":   strings.Replace(migrationText("v1", "v1", "- finalizer: {from: a}"), "from: v1", "toKind: Other, from: v1", 1),
		"cannot be written":                      migrationText("v1", "v1", "- remove: metadata.finalizers"),
	} {
		docs, _ := input.Parse("m.yaml", []byte(text))
		_, err := Load(docs, LoadOptions{})
		wantError(t, err, want)
	}
}

func TestANegationWithinAVersionLeavesEitherShapeAlone(t *testing.T) {
	kind := mustLoad(t, migrationText("v1", "v1", "- negate: {from: spec.quiet, to: spec.loud}")).Kinds()[0]
	old, updated := widget(t, "v1", "{quiet: true}"), widget(t, "v1", "{loud: false}")
	for _, object := range []*jsontree.Node{old, updated} {
		result, err := kind.Migrate(object.Bytes(), "v1", Options{})
		back, backErr := RunBack(kind.Pending("v1", "v1"), object)
		if err != nil || backErr != nil {
			t.Fatal(err, backErr)
		}
		wantSame(t, "forward", updated, result.output)
		wantSame(t, "back", old, back)
	}
}
