package yamledit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/testutil/testcase"
)

func parse(t *testing.T, text string) (input.Part, []*yaml.Node, *jsontree.Node) {
	t.Helper()
	part := input.Split([]byte(text))[0]
	roots, err := input.NewParser("test").Parse(part)
	if err != nil {
		t.Fatal(err)
	}
	value, err := Value(roots[0])
	if err != nil {
		t.Fatal(err)
	}
	return part, roots, value
}

// slashPath reads a/0/b.
func slashPath(text string) (path objpath.Path) {
	for name := range strings.SplitSeq(text, "/") {
		if index, isIndex := input.Plain(name).(int64); isIndex {
			path = append(path, objpath.At(int(index)))
		} else {
			path = append(path, objpath.Key(name))
		}
	}
	return path
}

// Edit gets only the new text's value, and has to arrive at its bytes.
func TestEdits(t *testing.T) {
	for _, tt := range testcase.Read(t, "testdata/edits.txtar") {
		before, after := tt.Parts["in"], tt.Parts["out"]
		var change Change
		for move := range strings.FieldsSeq(tt.Parts["moves"]) {
			if from, to, _ := strings.Cut(move, ">"); to == "" {
				change.Dropped = append(change.Dropped, slashPath(from))
			} else {
				change.Moves = append(change.Moves, Move{From: slashPath(from), To: slashPath(to)})
			}
		}
		for saved, save := range map[string]func(string) string{
			"LF":          func(s string) string { return s },
			"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
			"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"no last end": func(s string) string { return strings.TrimSuffix(s, "\n") },
		} {
			if saved == "no last end" && (strings.HasSuffix(before, "\n\n") || strings.HasSuffix(after, "\n\n")) ||
				saved != "LF" && strings.Count(before, "\n") == 1 && strings.Count(after, "\n") > 1 {
				continue
			}
			t.Run(tt.Name+"/"+saved, func(t *testing.T) {
				part, roots, _ := parse(t, save(before))
				_, _, change.Value = parse(t, after)
				got, err := Edit(part, roots, []Change{change})
				if diff := cmp.Diff(save(after), string(got)); diff != "" || err != nil {
					t.Errorf("%v (-want +got):\n%s", err, diff)
				}
			})
		}
	}
}

func TestNewStringsReadBackAsThemselves(t *testing.T) {
	for _, text := range []string{
		"", " ", "yes", "n", "null", "~", "0644", "2.70", "1e3", "1_000", "1:30", "2024-01-02", "<<", "=", "- a", "a: b", "a #b", "#", "*a", "&a",
		"!a", "a,b", "[a]", "${VAR}", "{{ .A }}", "it's", `"`, `\`, "é😀", "\u2028", "\u0085", "\x7f", "\x00", "\uFEFF", "a\tb", "---", "? a",
		"a\nb", "a\nb\n", "a\n\n", "\na", " a\nb", "a\n  ", "a\r\nb", "a\n# b\n", "a\n\tb", "a\n \nb",
	} {
		for _, old := range []string{"a: 1\n", "a: 'x' # c\n", "{a: 1}\n", `{"a": 1}`, "a: |\n  x\n"} {
			part, roots, value := parse(t, old)
			value.Set("a", jsontree.NewString(text))
			value.Set("list", jsontree.NewArray(jsontree.NewString(text)))
			value.Set(text, jsontree.NewInt(1))
			if got, err := Edit(part, roots, []Change{{Value: value}}); err != nil {
				t.Errorf("%q in %q: %v\n%s", text, old, err, got)
			}
		}
	}
}

func TestTextThatWouldReadBackWrongIsRefused(t *testing.T) {
	part, roots, value := parse(t, "a: 1\n")
	value.Set(strings.Repeat("k", 2000), jsontree.NewInt(1)) // YAML's keys end at 1024 characters
	if _, err := Edit(part, roots, []Change{{Value: value}}); err == nil {
		t.Error("a key that is too long was written")
	}
	_, _, value = parse(t, "a: {b: 1}\n")
	if err := verify([]byte("a: {b: 2}\n"), []Change{{Value: value}}); err == nil || !strings.Contains(err.Error(), "a.b") {
		t.Errorf("got %v, want the path of the wrong value", err)
	}
}

// Whatever the parser takes, a field can be added to each of its mappings.
func FuzzEdit(f *testing.F) {
	for _, tt := range testcase.Read(f, "testdata/edits.txtar") {
		f.Add([]byte(tt.Parts["in"]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _, err := input.Decode("fuzz", data)
		if err != nil {
			return
		}
		for _, part := range input.Split(text) {
			roots, err := input.NewParser("fuzz").Parse(part)
			if err != nil || len(roots) != 1 {
				continue
			}
			value, err := Value(roots[0])
			if err != nil || !value.Is(jsontree.Object) || value.Len() == 0 {
				continue
			}
			value.Walk(func(_ objpath.Path, n *jsontree.Node) bool {
				if n.Is(jsontree.Object) {
					n.Set("added", jsontree.NewInt(1))
				}
				return true
			})
			// A refusal is allowed; a panic, or text that is wrong, is not.
			if edited, err := Edit(part, roots, []Change{{Value: value}}); err == nil {
				if _, _, got := parse(t, string(edited)); !jsontree.Equal(got, value) {
					t.Errorf("got %s, want %s", got.Bytes(), value.Bytes())
				}
			}
		}
	})
}
