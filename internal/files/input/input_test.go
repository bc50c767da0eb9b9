package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

func parseAll(name string, data []byte) ([]string, error) {
	docs, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, doc := range docs {
		text, err := doc.JSON()
		if err != nil {
			return nil, err
		}
		found = append(found, fmt.Sprintf("%d %s", doc.Line, text))
	}
	return found, nil
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	decode := func(data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatal(err)
		}
		return value
	}
	for _, value := range []string{
		"yes", "N", "off", "'yes'", "~", "", "Null", "0644", "0o17", "089", "0x1F", "0b11", "-0b11", "1_000", "+1", "-0",
		"2.70", `"2.70"`, "1.0", "1e3", "1e400", ".5", "1.", "1e21", "1e-7", "1:30", "9223372036854775807", "18446744073709551615",
		"18446744073709551616", "2001-12-14", "2001-12-14T21:59:43Z", "${VAR}", "<<", "=", "inf", "-inf", "0x1p4", "!!str 5", `!!int "5"`,
		"!!float 5", "!!binary aGk=", "!!binary //5h", "!custom 5", "! 5", "&a ! true", `"\t\x01\x1f\u2028é<"`, "|+\n  a\n\n", ">-\n  a\n  b", "{on: 1, 0x10: 2, 1.50: 3}",
		"{a: 1, a: 2}", "[&x {a: 1}, &z {a: 2, b: 2}, {<<: [*x, *z]}, {a: 3, <<: *x}, {<<: *x, a: 3}, {'<<': 1}]",
	} {
		text := []byte("k: " + value + "\n")
		want, err := kubeyaml.YAMLToJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := parseAll("f", text)
		if err != nil {
			t.Fatalf("%s: %v", value, err)
		}
		if diff := cmp.Diff(decode(want), decode([]byte(got[0][2:]))); diff != "" {
			t.Errorf("%s (-kubectl +ours):\n%s", value, diff)
		}
	}
}

func TestEveryWayOfSavingGivesTheSameDocuments(t *testing.T) {
	const clean = "# c\n---\nz: é😀\na: |\n  x\n---\n--- # empty\nkind: List\nitems:\n- b: 1\n...\n"
	want := []string{`3 {"z":"é😀","a":"x\n"}`, `10 {"b":1}`}
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		for _, enc := range []Encoding{{}, {BOM: bom}, {Gzip: true}, {BOM: "\xfe\xff"}, {Gzip: true, BOM: "\xff\xfe"}} {
			data, err := enc.Encode([]byte(strings.ReplaceAll(clean, "\n", eol)))
			if err != nil {
				t.Fatal(err)
			}
			got, err := parseAll("f", data)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%q %+v: %v\n%s", eol, enc, err, diff)
			}
			if _, found, _ := Decode("f", data); found != enc {
				t.Errorf("encoding %+v was taken for %+v", enc, found)
			}
		}
	}
}

func TestStreams(t *testing.T) {
	for text, want := range map[string][]string{
		"{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}\n{\"b\": [1.50, null]}": {`1 {"a":"😀/"}`, `4 {"b":[1.5,null]}`},
		`{"a": 1, b: 2} # flow YAML`:                                  {`1 {"a":1,"b":2}`},
		"%YAML 1.2\n---\na: 1\n\uFEFF---\n\uFEFFb: 1\n--- {c: 1}":     {`3 {"a":1}`, `5 {"b":1}`, `6 {"c":1}`},
		"a: |\n  no line end":                                         {`1 {"a":"no line end\n"}`},
		"- a list\n---\ntext\n---\nkind: List\nitems: []":             nil,
	} {
		got, err := parseAll("f", []byte(text))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestErrorsGiveThePlaceAndTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	zipped, err := Encoding{Gzip: true}.Encode(make([]byte, MaxSize+1))
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ text, place, cause string }{
		{"a: 1\n---\nsteps:\n- remove: x\n- move: {from: a[*].b, to: c}\n- remove: y\n", "f:5: ", "brackets in a path"},
		{"steps:\n- move: {from: a[\"b.c\"], to: c}\n", "f:2: ", "use block style"},
		{"steps:\n- move: {\n    from: a,\n    to: c[*].d}\n", "f:4: ", "use block style"},
		{"a:\n  b: 1\n  c: 1\n  d: 1\n e: 1\nf: 1\n", "f:5: ", "did not find expected key"},
		{"a:\u00a01\nb: 1\n", "f:2: ", "no-break space"},
		{"```yaml\na: 1\n```\n", "f:1: ", "Markdown"},
		{"// a\n{\n\"a\": 1}", "f:3: ", "// comments"},
		{"a:\n\tb: 1\n", "f:2: ", "not tabs"},
		{"a: 1\nb: \"x\nc: 1\n", "f:2: ", "end of stream"},
		{"a: 1\nb: *x\nc: 1\n", "f:2: ", "unknown anchor"},
		{"a: &x 1\n---\nb: *x\n", "f:3: ", "unknown anchor"},
		{"a: 1\nb: {{ .Values.b }}\n", "f:2: ", "template"},
		{"a: 1\nb: caf\xe9\n", "f:2: ", "not UTF-8"},
		{bom + strings.Repeat("# a long file\n", 2000) + "b: caf\xe9\n", "f:2001: ", "not UTF-8"},
		{"a\x00:\x00 \x001\x00\n\x00", "f:1: ", "NUL byte"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "f:1: ", "NUL byte"},
		{"a: 1\nb: .inf\n", "f:2: ", "quote it"},
		{"{\n\"a\": 1\n\"b\": 2}", "f:3: ", "invalid JSON"},
		{"{\"a\": [1", "f:1: ", "invalid JSON"},
		{"a: &x [*x]\n", "f:1: ", "its own anchor"},
		{"a: " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "f:1: ", "levels deep"},
		{bomb, "f:", "aliases expand to more than 100000 keys and values"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 16) + "]", "f:2: ", "aliases expand to more than 16 MiB"},
		{string(zipped), "f: ", "more than 64 MiB"},
	} {
		_, err := parseAll("f", []byte(tt.text))
		if err == nil || !strings.HasPrefix(err.Error(), tt.place) || !strings.Contains(err.Error(), tt.cause) {
			t.Errorf("%.80q: got %v, want %s...%s", tt.text, err, tt.place, tt.cause)
		}
	}
}

func TestDirectoriesAreReadOnceInNaturalOrder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"0.10.yaml", "0.9.yml", "0.9.1.yaml", "sub/a.json", "README.md", "..data/m.yaml", "..data/n/o.yaml"} {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("kind: A"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"m.yaml": "..data/m.yaml", "n": "..data/n", "loop": "."} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	docs, err := Read(dir)
	var got []string
	for _, doc := range docs {
		got = append(got, strings.TrimPrefix(doc.File, dir+"/"))
	}
	if diff := cmp.Diff([]string{"0.9.yml", "0.9.1.yaml", "0.10.yaml", "m.yaml", "n/o.yaml", "sub/a.json"}, got); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAPackedDocumentKeepsItsJSONItsNameAndItsLines(t *testing.T) {
	item := "- metadata: {<<: {name: a}}\n  spec:\n    versions:\n    - deep: " + strings.Repeat("x", 1000) + "\n"
	for _, count := range []int{1, 200} {
		text := []byte("a: .inf\n---\nkind: List\nitems:\n" + strings.Repeat(item, count))
		whole, wholeErr := Parse("f", text)
		docs, err := ParsePacked("f", text)
		if err := errors.Join(wholeErr, err); err != nil || len(docs) != 1+count {
			t.Fatalf("%d documents: %v", len(docs), err)
		}
		if _, err := docs[0].JSON(); err == nil {
			t.Error("infinity has become JSON")
		}
		last := docs[count]
		got, _ := last.JSON()
		want, _ := whole[count].JSON()
		if !bytes.Equal(got, want) || Text(last.Node, "metadata", "name") != "a" || len(Lookup(last.Node, "spec", "versions").Content) > 0 {
			t.Errorf("got %s and %+v", got, last.Node)
		}
		deep := objpath.Of("spec", "versions").Join(objpath.At(0), objpath.Key("deep"))
		if line := last.Lines().Of(deep); last.Line != 1+4*count || line != last.Line+3 {
			t.Errorf("of %d items, the last is at line %d, and its field at %d", count, last.Line, line)
		}
	}
}
