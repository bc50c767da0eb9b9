package diff

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/phrase"
)

// Report is the result of Compare.
type Report struct {
	Breaking int      `json:"breaking"`
	Handled  int      `json:"handled"`
	Allowed  int      `json:"allowed"`
	Notices  int      `json:"notices"`
	Safe     int      `json:"safe"`
	Changes  []Change `json:"changes"`
	// Warnings are about the Migrations, and leave the exit status alone.
	Warnings []string `json:"warnings"`

	conversions []conversion
	// Accepted holds the entries of accept that a change has needed.
	Accepted acceptance.Ledger `json:"-"`
}

func newReport(changes []Change) *Report {
	r := &Report{Changes: append([]Change{}, changes...)}
	counts := map[Status]*int{Breaking: &r.Breaking, Handled: &r.Handled, Allowed: &r.Allowed, Notice: &r.Notices, Safe: &r.Safe}
	for _, change := range changes {
		*counts[change.Status]++
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int {
		return cmp.Or(compareSubjects(a, b), cmp.Compare(a.Path, b.Path))
	})
	return r
}

func compareSubjects(a, b Change) int {
	return cmp.Or(cmp.Compare(a.CRD, b.CRD), kubeOrder(a.From, b.From), kubeOrder(a.To, b.To))
}

func kubeOrder(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(a, b)
	}
	return kubeversion.CompareKubeAwareVersionStrings(a, b)
}

// WriteText writes the report for people, and leaves out safe changes unless all is set.
func (r *Report) WriteText(w io.Writer, all bool) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var heading string
	for _, change := range r.Changes {
		if change.Status == Safe && !all {
			continue
		}
		if next := change.Subject(); next != heading {
			heading = next
			fmt.Fprintln(table, heading)
		}
		detail := strings.NewReplacer("\t", `\t`, "\n", `\n`).Replace(change.Detail())
		fmt.Fprintf(table, "  %s\t%s\t%s\n", change.Status, change.Code, detail)
	}
	table.Flush()
	for _, warning := range r.Warnings {
		fmt.Fprintln(w, "warning UnusedAccept:", warning)
	}
	summary := r.Summary()
	if r.Safe > 0 && !all {
		summary += " (--all lists them)"
	}
	fmt.Fprintln(w, summary)
}

// Summary counts the changes of each status.
func (r *Report) Summary() string {
	summary := fmt.Sprintf("%d breaking", r.Breaking)
	if r.Handled > 0 {
		summary += fmt.Sprintf(", %d handled", r.Handled)
	}
	if r.Allowed > 0 {
		summary += fmt.Sprintf(", %d allowed", r.Allowed)
	}
	if r.Notices > 0 {
		summary += ", " + phrase.Count(r.Notices, "notice")
	}
	return summary + fmt.Sprintf(", %d safe", r.Safe)
}

// Subject names the CRD, and the version or the two versions that a change is about.
func (c Change) Subject() string {
	subject := strings.TrimSpace(c.CRD + " " + c.From)
	if c.To != c.From {
		subject += " to " + c.To
	}
	return subject
}
