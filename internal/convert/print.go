package convert

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/input"
)

var secretKind = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret\b`)

// Diff returns the change to f as a unified diff that git apply takes.
func (f *File) Diff() (string, error) {
	context := udiff.DefaultContextLines
	if secretKind.Match(f.Before) {
		context = 0 // the lines around a change could be a Secret's, and diffs end up in logs
	}
	name, before := strings.TrimPrefix(filepath.ToSlash(filepath.Clean(f.Name)), "/"), string(f.Before)
	return udiff.ToUnified("a/"+name, "b/"+name, before, lineEdits(before, string(f.After)), context)
}

// lineEdits matches the longest runs of lines first, as a reader does. That is
// slow on a long file, where udiff's quicker search may show unchanged lines as changed.
func lineEdits(before, after string) []udiff.Edit {
	const longFile = 3000
	a, b := strings.SplitAfter(before, "\n"), strings.SplitAfter(after, "\n")
	if len(a) > longFile {
		return udiff.Lines(before, after)
	}
	var edits []udiff.Edit
	at := 0
	for _, op := range difflib.NewMatcherWithJunk(a, b, false, nil).GetOpCodes() {
		end := at + len(strings.Join(a[op.I1:op.I2], ""))
		if op.Tag != 'e' {
			edits = append(edits, udiff.Edit{Start: at, End: end, New: strings.Join(b[op.J1:op.J2], "")})
		}
		at = end
	}
	return edits
}

// Join returns texts as one stream that kubectl reads. format is "json", "yaml", or empty to keep each as it is.
func Join(texts [][]byte, format string) ([]byte, error) {
	if format == "json" {
		return joinJSON(texts)
	}
	allJSON := format == ""
	for _, text := range texts {
		allJSON = allJSON && input.IsJSON(text)
	}
	var out []byte
	for _, text := range texts {
		if len(out) > 0 && !bytes.HasSuffix(out, []byte("\n")) {
			out = append(out, '\n')
		}
		if len(out) > 0 && !allJSON && !bytes.HasPrefix(text, []byte("---")) {
			out = append(out, "---\n"...)
		}
		if !allJSON && input.IsJSON(text) {
			data, err := joinJSON([][]byte{text})
			if err != nil {
				return nil, err
			}
			if text, err = yaml.JSONToYAML(data); err != nil {
				return nil, err
			}
		}
		out = append(out, text...)
	}
	return out, nil
}

// joinJSON returns the one object in texts, or a List of them all.
func joinJSON(texts [][]byte) ([]byte, error) {
	var objects [][]byte
	for _, text := range texts {
		docs, err := input.Parse("the output", text)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			data, err := doc.JSON()
			if err != nil {
				return nil, err
			}
			objects = append(objects, data)
		}
	}
	data := bytes.Join(objects, []byte(","))
	if len(objects) != 1 {
		data = []byte(`{"apiVersion":"v1","kind":"List","items":[` + string(data) + `]}`)
	}
	var out bytes.Buffer
	err := json.Indent(&out, append(data, '\n'), "", "  ")
	return out.Bytes(), err
}
