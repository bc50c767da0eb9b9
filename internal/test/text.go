package test

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/phrase"
)

// objectsShown is how many findings WriteText prints with their object.
const objectsShown = 10

// othersShown is how many more places a finding names.
const othersShown = 12

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) {
	shown := 0
	for _, f := range r.Grouped() {
		if f.Object != nil && f.Severity == Error {
			shown++
		}
		if shown > objectsShown && f.Severity == Error {
			f.Object = nil
		}
		fmt.Fprintln(w, f.Text(r.Seed))
	}
	if shown > objectsShown {
		fmt.Fprintf(w, "Only the first %d errors are shown with their object; -o yaml has all.\n\n", objectsShown)
	}
	r.WriteSummary(w)
}

// WriteSummary writes what was tested, and the verdict.
func (r *Report) WriteSummary(w io.Writer) {
	results := map[GoldenResult]int{}
	for _, g := range r.Golden {
		if results[g.Result]++; g.Result == Updated {
			fmt.Fprintf(w, "updated the expected result of %s\n", g.File)
		}
	}
	if len(r.Golden) > 0 {
		fmt.Fprintf(w, "golden files: %d passed, %d failed, %d updated\n", results[Passed], results[Failed], results[Updated])
	}
	for _, c := range r.Conversions {
		fmt.Fprintf(w, "%s: %d objects generated, %d valid, ", c.title(), c.Generated, c.Valid)
		if c.Refused > 0 {
			fmt.Fprintf(w, "%d refused by require, ", c.Refused)
		}
		fmt.Fprintf(w, "%d used", c.Used)
		if c.RoundTrips > 0 {
			fmt.Fprintf(w, ", %d round trips", c.RoundTrips)
		}
		if c.Compared > 0 {
			fmt.Fprintf(w, ", %d compared with the webhook", c.Compared)
		}
		fmt.Fprintln(w)
		if len(c.StashOnly) > 0 {
			fmt.Fprintf(w, "  only the stash brings back:\n%s", indent(strings.Join(c.StashOnly, "\n"), "    "))
		}
	}
	verdict := "PASS"
	if !r.Passed {
		verdict = "FAIL"
	}
	fmt.Fprintf(w, "%s: %s, %s", verdict, phrase.Count(r.count(Error), "error"), phrase.Count(r.count(Warning), "warning"))
	if len(r.Conversions) > 0 {
		fmt.Fprintf(w, " (seed %d)\n", r.Seed)
	} else {
		fmt.Fprintln(w, " (no objects were generated)")
	}
}

func (c Conversion) title() string {
	switch {
	case c.MovesTo != "":
		return fmt.Sprintf("%s %s, moved to %s %s", c.Kind, c.From, c.MovesTo, c.To)
	case c.NewShape:
		return fmt.Sprintf("%s %s, already in the new shape", c.Kind, c.From)
	case c.From == c.To:
		return fmt.Sprintf("%s %s, old shape to new", c.Kind, c.From)
	}
	return fmt.Sprintf("%s %s to %s", c.Kind, c.From, c.To)
}

// Text describes the finding on several lines.
func (f Finding) Text(seed uint64) string {
	text := fmt.Sprintf("%s %s: %s\n%s", f.Severity, f.Code, f.Subject, indent(f.Cause, "  "))
	if others := slices.Compact(slices.Sorted(slices.Values(f.others))); len(others) > 0 {
		if len(others) > othersShown+1 {
			others = append(others[:othersShown], fmt.Sprintf("and %d more, which -o yaml lists", len(others)-othersShown))
		}
		text += "  and so for:\n" + indent(strings.Join(others, "\n"), "    ")
	}
	if f.Cure != "" {
		text += indent("fix: "+f.Cure, "  ")
	}
	if len(f.aliases) > 0 && f.Severity == Error {
		text += fmt.Sprintf("  or, if it is no fault, accept the code %s at this path or above\n", f.aliases[0])
	}
	if f.Diff != "" {
		text += indent(f.Diff, "    ")
	}
	if f.Object != nil {
		text += fmt.Sprintf("  shrunk object (seed %d), to save as NAME.in.yaml:\n%s", seed, indent(toYAML(f.Object), "    "))
	}
	return text
}

func indent(text, prefix string) string {
	var b strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		b.WriteString(prefix + line + "\n")
	}
	return b.String()
}
