package test

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// Report is the outcome of Run.
type Report struct {
	// Passed is true if no finding is an Error.
	Passed      bool         `json:"passed"`
	Seed        uint64       `json:"seed"`
	Golden      []Golden     `json:"golden"`
	Conversions []Conversion `json:"conversions"`
	Findings    []Finding    `json:"findings"`
}

// Golden is the outcome of one X.in.yaml.
type Golden struct {
	File   string       `json:"file"`
	Result GoldenResult `json:"result"`
}

// GoldenResult says how a golden file did.
type GoldenResult string

// The results.
const (
	Passed  GoldenResult = "passed"
	Failed  GoldenResult = "failed"
	Updated GoldenResult = "updated"
)

// Conversion counts the generated objects that went one way.
type Conversion struct {
	Kind string `json:"kind"`
	From string `json:"from"`
	To   string `json:"to"`
	// MovesTo is the kind and group that a move leads to.
	MovesTo string `json:"movesTo,omitempty"`
	// NewShape is true for objects that already have the shape which a Migration within one version leads to.
	NewShape  bool `json:"newShape"`
	Generated int  `json:"generated"`
	// Valid of those were valid under the source's schema. Refused of the valid ones met a require.
	Valid   int `json:"valid"`
	Refused int `json:"refused"`
	// Used were converted and checked, and RoundTrips of those were also converted back.
	Used       int `json:"used"`
	RoundTrips int `json:"roundTrips"`
	// Compared is how many the webhook of --against has converted too.
	Compared int `json:"compared,omitempty"`
	// StashOnly lists the paths that survive a round trip only because of the stash.
	StashOnly []string `json:"stashOnly"`
}

// Severity says whether a Finding fails the test.
type Severity = finding.Severity

// The severities.
const (
	Error   = finding.Error
	Warning = finding.Warning
)

// Finding is one fault, or one thing that could not be checked.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	// Subject is a conversion, a kind or a file.
	Subject string `json:"subject"`
	// Path is the field that it is about, if any.
	Path  string `json:"path,omitempty"`
	Cause string `json:"cause"`
	Cure  string `json:"cure,omitempty"`
	// Diff leads from a golden file to the actual result.
	Diff string `json:"diff,omitempty"`
	// Object is the smallest generated object found to show the fault.
	Object *jsontree.Node `json:"object,omitempty"`

	// position is where to look, unless Subject says that.
	position engine.Position
	// key is the same for findings of one fault, whichever object showed it.
	key string
	// path is Path. aliases are the codes besides Code that accept it, the most fitting first.
	path    objpath.Path
	aliases []string
	// group, unless empty, is the same for the findings of one cause. others names the rest of them.
	group  string
	others []string
}

// Grouped returns the first finding of each cause, whose Text names the others.
func (r *Report) Grouped() (grouped []Finding) {
	first := map[string]int{}
	for _, f := range r.Findings {
		key := fmt.Sprint(f.Severity, f.Code, f.group)
		if i, ok := first[key]; ok && f.group != "" {
			grouped[i].others = append(grouped[i].others, cmp.Or(f.Path, f.Subject))
			continue
		}
		first[key], grouped = len(grouped), append(grouped, f)
	}
	return grouped
}

// finish puts errors first, and drops a fault that a longer chain shows again.
func (r *Report) finish() {
	seen := map[string]bool{}
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool {
		key := f.Code + " " + cmp.Or(f.key, f.Subject+" "+f.Cause)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	r.Passed = r.count(Error) == 0
}

func (r *Report) count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
