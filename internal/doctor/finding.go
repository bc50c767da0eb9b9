package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// Code names a kind of trouble. Codes are stable: scripts may match on them.
type Code = hazard.Code

// The codes that are not in the catalogue of hazards, and those of it that doctor finds in ways of its own too.
const (
	UnfinishedMigration Code = "UnfinishedMigration"
	WebhookDeadlock     Code = "WebhookDeadlock"
	WebhookUnreachable       = hazard.WebhookUnreachable
	ConversionFailing        = hazard.ConversionFailing
	CRDReturned         Code = problem.CRDReturned
	AdmissionFailing    Code = problem.AdmissionFailing
	ValueLost           Code = problem.ValueLost
	StaleCRD            Code = "StaleCRD"
	Forbidden           Code = problem.Forbidden
	HiddenData          Code = "HiddenData"
	OldManifest         Code = problem.OldManifest
	StaleVersion             = hazard.StaleVersion
	InvalidObject       Code = problem.InvalidObject
	StuckTerminating    Code = "StuckTerminating"
	StatusRefused       Code = "StatusRefused"
	NotReconciled       Code = "NotReconciled"
)

// causesFirst puts each code before those that it can bring about.
var causesFirst = []Code{
	UnfinishedMigration, WebhookDeadlock, WebhookUnreachable, ConversionFailing, hazard.NotEstablished, CRDReturned, AdmissionFailing,
	hazard.HelmDeletesCRD, hazard.HelmSharedCRD, hazard.HelmCannotAdopt, hazard.Downgrade, hazard.ScopeChanged, StaleCRD, hazard.LeftBehind, Forbidden,
	HiddenData, OldManifest, ValueLost, StaleVersion, InvalidObject, StuckTerminating, StatusRefused, NotReconciled,
	hazard.NoWebhook, hazard.PlaceholderCA, hazard.LegacyPruning, hazard.CRDManaged, hazard.VersionInUse, hazard.AdmissionVersion, hazard.FieldDeprecated,
}

// Severity says whether something fails already.
type Severity string

// The severities.
const (
	// Error is for what fails now.
	Error Severity = "error"
	// Warning is for what will fail, or may.
	Warning Severity = "warning"
)

func errorIf(failing bool) Severity {
	if failing {
		return Error
	}
	return Warning
}

// Finding is one piece of trouble.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Object is "Kind name" or "Kind namespace/name".
	Object   string   `json:"object"`
	Cause    string   `json:"cause"`
	Evidence []string `json:"evidence"`
	// Cure is a shell command, where one is enough.
	Cure string `json:"cure,omitempty"`
	// Advice is what to know before running Cure, or what to do without one.
	Advice string `json:"advice,omitempty"`
}

// Omission counts the findings on a CRD's objects beyond Options.MaxObjects.
type Omission struct {
	Code  Code   `json:"code"`
	CRD   string `json:"crd"`
	Count int    `json:"count"`
}

// Skip is a check that could not be made, or not in full.
type Skip struct {
	Codes  []Code `json:"codes"`
	Reason string `json:"reason"`
	// Denied is true if doctor's own permissions were the reason.
	Denied bool `json:"denied"`
}

// Report is what Run found, root causes first.
type Report struct {
	// Cluster is the address of the API server.
	Cluster  string     `json:"cluster"`
	CRDs     int        `json:"crds"`
	Objects  int        `json:"objects"`
	Findings []Finding  `json:"findings"`
	Omitted  []Omission `json:"omitted"`
	Skipped  []Skip     `json:"skipped"`
	// Notes say what was seen and is no finding, and how to see more.
	Notes []string `json:"-"`
}

// Healthy reports that nothing was found, and that no check failed for another
// reason than a lack of permission.
func (r *Report) Healthy() bool {
	return len(r.Findings) == 0 && !slices.ContainsFunc(r.Skipped, func(s Skip) bool { return !s.Denied })
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(causesFirst, a.Code), slices.Index(causesFirst, b.Code))
	})
}

// Print writes the report for people. For a healthy cluster that is nothing.
func (r *Report) Print(w io.Writer) {
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%s (%s): %s\n", f.Code, f.Severity, f.Object)
		printField(w, "cause:", f.Cause)
		printField(w, "evidence:", f.Evidence...)
		printField(w, "advice:", f.Advice)
		printField(w, "cure:", f.Cure)
		fmt.Fprintln(w)
	}
	for _, o := range r.Omitted {
		fmt.Fprintf(w, "%s: %d more in %s; raise --max-objects to see them\n", o.Code, o.Count, o.CRD)
	}
	for _, s := range r.Skipped {
		fmt.Fprintf(w, "Not checked in full %v: %s\n", s.Codes, s.Reason)
	}
}

func printField(w io.Writer, label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(w, "  %-9s %s\n", label, line)
			label = ""
		}
	}
}

const (
	maxEvidence     = 10
	maxEvidenceText = 400
)

// brief bounds evidence, and keeps text from the cluster from forging lines of
// the report or steering a terminal.
func brief(lines []string) []string {
	out := make([]string, 0, min(len(lines), maxEvidence+1))
	for i, line := range lines {
		if i == maxEvidence {
			return append(out, fmt.Sprintf("and %d more", len(lines)-i))
		}
		if len(line) > maxEvidenceText {
			line = strings.ToValidUTF8(line[:maxEvidenceText], "") + "..."
		}
		out = append(out, oneLine(line))
	}
	return out
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, text)
}
