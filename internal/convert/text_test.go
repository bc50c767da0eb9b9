package convert

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcase"
)

func TestCases(t *testing.T) {
	oldCRDs, err := crd.Load("testdata/old-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	crds, err := crd.Load("testdata/crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	unserved, err := crd.Load("testdata/unserved-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range testcase.Read(t, "testdata/cases.txtar") {
		steps, before, notes := tt.Parts["steps"], tt.Parts["in"], tt.Parts["notes"]
		want, changes := tt.Parts["out"]
		if !changes {
			want = before
		}
		has := func(option string) bool { return strings.Contains(tt.Parts["options"], option) }
		t.Run(tt.Name, func(t *testing.T) {
			var options Options
			if steps != "" {
				to := map[bool]string{true: "v1", false: "v2"}[has("within")]
				if options.Migrations, err = load(migration("v1", to, steps)); err != nil {
					t.Fatal(err)
				}
			}
			if has("crd") {
				options.CRDs = crds
			}
			if has("unserved") {
				options.CRDs = unserved
			}
			options.WriteDefaults = has("write-defaults")
			if has("old") {
				options.OldCRDs = oldCRDs
			}
			c, role := newConverter(t, options), Role{Patch: has("patch"), Template: has("template")}
			got := c.Text("f", []byte(before), role)
			if diff := cmp.Diff(want, string(got.After)); diff != "" {
				t.Errorf("text (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(notes, strings.ReplaceAll(got.Messages(), thenIgnore, "")); diff != "" {
				t.Errorf("notes (-want +got):\n%s", diff)
			}
			if again := c.Text("f", got.After, role); again.Changed || again.Has(Failed) {
				t.Errorf("a second run gives:\n%s%s", again.After, again.Messages())
			}
		})
	}
}
