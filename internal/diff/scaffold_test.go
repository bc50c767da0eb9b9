package diff

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/test"
	"github.com/crdshift/crdshift/internal/testutil/testcase"
)

// check returns what `crdshift test` says of a scaffold.
func check(t *testing.T, s *Scaffold, old, next []*definition) (passed bool, text string) {
	t.Helper()
	set, err := engine.Load(documents(t, string(s.Text)), engine.LoadOptions{AllowTodo: true})
	if err != nil {
		t.Fatalf("%v\n%s", err, s.Text)
	}
	report, err := test.Run(t.Context(), set, test.Options{CRDs: next, OldCRDs: old, Seed: 1, Objects: 40})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	report.WriteText(&out)
	return report.Passed, out.String()
}

func TestScaffolds(t *testing.T) {
	for _, tt := range testcase.Read(t, "testdata/scaffolds.txtar") {
		t.Run(tt.Name, func(t *testing.T) {
			to := map[bool]string{true: "v1", false: "v2"}[strings.Contains(tt.Name, "within")]
			old, next := crds(t, crdText(versionText("v1", true, object(strings.TrimSpace(tt.Parts["old"]))))), crds(t, crdText(versionText(to, true, object(strings.TrimSpace(tt.Parts["new"])))))
			if strings.Contains(tt.Name, "both") {
				next[0].Spec.Versions = append(next[0].Spec.Versions, old[0].Spec.Versions[0])
				next[0].Spec.Versions[1].Storage = false
			}
			s, err := NewScaffold(old, next, ScaffoldOptions{})
			if err != nil {
				t.Fatal(err)
			}
			_, steps, _ := strings.Cut(string(s.Text), "  steps:\n")
			if diff := cmp.Diff(tt.Parts["steps"], steps); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if passed, report := check(t, s, old, next); passed != (s.Todos == 0) {
				t.Errorf("with %d open decisions, test says:\n%s", s.Todos, report)
			}
			// A draft that only asks for its guesses to be confirmed is complete.
			guess := regexp.MustCompile(`(?m)^  - todo: .*: confirm that(, and| the| they).*\n`)
			if len(guess.FindAll(s.Text, -1)) == s.Todos {
				s.Text = guess.ReplaceAll(s.Text, nil)
				if passed, report := check(t, s, old, next); !passed {
					t.Errorf("with its guesses confirmed, test says:\n%s", report)
				}
			}
		})
	}
}

func TestNothingToScaffold(t *testing.T) {
	old := crds(t, crdText(versionText("v1", true, object("a: {type: string, default: p}"))))
	next := crds(t, crdText(versionText("v1", true, object("a: {type: string, default: q}, b: {type: string}"))))
	if s, err := NewScaffold(old, next, ScaffoldOptions{}); err != nil || len(s.Text) > 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}
