package convert

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

var secretLine = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret\b`)

// Diff returns the change to f as a unified diff that git apply takes.
func (f *File) Diff() string {
	name, context := strings.TrimPrefix(filepath.ToSlash(filepath.Clean(f.Name)), "/"), 3
	if f.changesSecret {
		return fmt.Sprintf("# %s: the change is not shown, since it is to a Secret\n", name)
	}
	if secretLine.Match(f.Before) {
		context = 0 // the lines around a change could be a Secret's, and diffs end up in logs
	}
	a, b := slices.Collect(strings.Lines(string(f.Before))), slices.Collect(strings.Lines(string(f.After)))
	return unified(name, a, b, lineEdits(a, b), context)
}

// lineEdits cuts both texts at the lines that each has once, such as objects'
// names, and compares the stretches between. The library stops searching after a hundred
// differences, and would show most of a long file as changed.
func lineEdits(a, b []string) (edits []lcs.Diff) {
	const stretch = 30
	inA, inB := uniqueLines(a), uniqueLines(b)
	fromA, fromB := 0, 0
	compareUpTo := func(endA, endB int) {
		for _, d := range lcs.DiffLines(a[fromA:endA], b[fromB:endB]) {
			edits = append(edits, lcs.Diff{Start: fromA + d.Start, End: fromA + d.End, ReplStart: fromB + d.ReplStart, ReplEnd: fromB + d.ReplEnd})
		}
		fromA, fromB = endA, endB
	}
	for i, line := range a {
		if j := inB[line] - 1; i-fromA >= stretch && inA[line] > 0 && j >= fromB {
			compareUpTo(i, j)
		}
	}
	compareUpTo(len(a), len(b))
	return edits
}

// uniqueLines returns the number of each line, or 0 for one that repeats.
func uniqueLines(lines []string) map[string]int {
	numbers := make(map[string]int, len(lines))
	for i, line := range lines {
		if _, repeats := numbers[line]; repeats {
			i = -1
		}
		numbers[line] = i + 1
	}
	return numbers
}
