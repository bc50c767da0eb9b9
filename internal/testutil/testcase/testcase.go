// Package testcase reads the cases of a table test from a txtar archive, whose files are named CASE/PART.
package testcase

import (
	"path"
	"testing"

	"golang.org/x/tools/txtar"
)

// Case holds the files that share a directory.
type Case struct {
	Name  string
	Parts map[string]string
}

// Read returns the cases in their order.
func Read(tb testing.TB, file string) (cases []Case) {
	tb.Helper()
	archive, err := txtar.ParseFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	if len(archive.Files) == 0 {
		tb.Fatalf("%s has no case", file)
	}
	for _, f := range archive.Files {
		name, part := path.Dir(f.Name), path.Base(f.Name)
		if len(cases) == 0 || cases[len(cases)-1].Name != name {
			cases = append(cases, Case{name, map[string]string{}})
		}
		cases[len(cases)-1].Parts[part] = string(f.Data)
	}
	return cases
}
