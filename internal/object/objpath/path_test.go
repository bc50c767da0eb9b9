package objpath

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var every = Segment{Kind: Every}

var goodPaths = map[string]Path{
	".":                       {},
	"spec.a.b":                Of("spec", "a", "b"),
	"spec.rules[*].name":      {Key("spec"), Key("rules"), every, Key("name")},
	`spec.config["group.id"]`: Of("spec", "config", "group.id"),
	`["a\"]"][*][""].größe`:   {Key(`a"]`), every, Key(""), Key("größe")},
}

var badPaths = map[string]string{
	"":                               "empty",
	".spec":                          "starts with a field",
	"$.spec":                         "starts with a field",
	"spec..a":                        "expected a field's name",
	"spec.":                          "expected a field's name",
	"spec.*":                         "write [*]",
	"spec.a[0]":                      "by position",
	"spec.a['b']":                    "double quotes",
	"spec.a[":                        "double quotes",
	`spec["a"`:                       `expected "]"`,
	"spec[*]a":                       `expected "."`,
	"spec.a b":                       `["a b"]`,
	"spec.a,spec":                    "in brackets",
	strings.Repeat("a.", 1000) + "a": "more than 100 parts",
}

func TestParse(t *testing.T) {
	for text, want := range goodPaths {
		got, err := Parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || got.String() != text {
			t.Errorf("%s: error %v, printed as %s, difference %s", text, err, got, diff)
		}
	}
	for text, want := range badPaths {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzParseReadsWhatStringPrints(f *testing.F) {
	for text := range goodPaths {
		f.Add(text)
	}
	for text := range badPaths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		paths := []Path{Of(text), Of("a", text)}
		if parsed, err := Parse(text); err == nil {
			paths = append(paths, parsed)
		}
		for _, want := range paths {
			got, err := Parse(want.String())
			if err != nil || !cmp.Equal(want, got) {
				t.Fatalf("%s reads back as %v, %v", want, got, err)
			}
		}
	})
}
