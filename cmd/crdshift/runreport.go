package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/migrations"
)

// namedObjects is how many objects the text lists for one problem. -o json has them all.
const namedObjects = 20

// wording is how a report speaks of its counts and of a CRD that the run creates.
type wording struct {
	counts  [5]string
	created string
	// move says what becomes of a move, and deleted of its originals or copies.
	move, deleted string
}

var (
	planWording     = wording{[5]string{"to change", "to store again", "unchanged", "blocked", "to emit"}, "to create", "moves to", "originals to delete"}
	migrateWording  = wording{[5]string{"changed", "stored again", "unchanged", "failed", "emitted"}, "created", "moves to", "originals deleted"}
	rollbackWording = wording{[5]string{"restored", "stored again", "unchanged", "failed", "emitted and now deleted"}, "created by the run", "comes back from", "copies deleted"}

	rollbackPlanWording = wording{[5]string{"to restore", "to store again", "unchanged", "blocked", "emitted and to delete"}, "created by the run", "comes back from", "copies to delete"}
)

// runPrinter writes the report of plan, migrate or rollback for people.
type runPrinter struct {
	w io.Writer
	// verbose adds the phases and the samples.
	verbose bool
	// convertCommand is that for the manifests which an upgrade leaves in the old shape.
	convertCommand string
}

func (p runPrinter) print(report *migrations.Report, words wording) {
	printCluster(p.w, report.Cluster)
	p.printDetails(report, words)
	if back := report.Rollback; back != nil {
		fmt.Fprintln(p.w, "Rolling back:")
		p.printDetails(back, rollbackWording)
	}
	printManagers(p.w, report, p.convertCommand)
	printOutcome(p.w, report)
}

func printCluster(w io.Writer, address string) { fmt.Fprintf(w, "Cluster: %s\n\n", address) }

func (p runPrinter) printDetails(report *migrations.Report, words wording) {
	arePredictions := report.Outcome == migrations.Refused || report.Outcome == migrations.Deferred
	if arePredictions && words == migrateWording {
		words.counts, words.created, words.deleted = planWording.counts, planWording.created, planWording.deleted
	}
	if report.Outcome == migrations.Refused && words == rollbackWording {
		words.counts, words.deleted = rollbackPlanWording.counts, rollbackPlanWording.deleted
	}
	// One with no method is one that the run has not got to.
	crds := slices.DeleteFunc(slices.Clone(report.CRDs), func(c migrations.CRDReport) bool { return c.Method == "" })
	printTable(p.w, crds, words)
	printDrops(p.w, crds)
	printEstimate(p.w, crds)
	if p.verbose {
		printPhases(p.w, crds)
	}
	printProblems(p.w, "Warning", report.Warnings)
	printProblems(p.w, "Problem", report.Problems)
}

func printOutcome(w io.Writer, report *migrations.Report) {
	undone := strings.Join(report.Undone, ", then run ")
	if undone != "" && report.Outcome != migrations.Ready {
		fmt.Fprintf(w, "Rolled back run %s.\n", undone)
	}
	switch report.Outcome {
	case migrations.Ready:
		if undone == "" {
			fmt.Fprintln(w, readiness(report.Warnings))
		} else {
			fmt.Fprintf(w, "Ready: a rollback can undo run %s.\n", undone)
		}
	case migrations.UpToDate:
		fmt.Fprintln(w, "Nothing to do.")
	case migrations.Migrated:
		if report.Run != "" {
			fmt.Fprintf(w, "Migrated. The backup of run %s is in %s.\n", report.Run, report.Backup)
		}
	case migrations.Deferred:
		fmt.Fprintf(w, "Checked, and the CRDs are installed. After the release, run %s rewrites the objects through its webhook.\n", report.Run)
	case migrations.RolledBack:
		if undone == "" {
			fmt.Fprintf(w, "Rolled back run %s.\n", report.Run)
		}
	case migrations.Refused:
		fmt.Fprintln(w, "Refused: nothing was changed.")
	case migrations.Unfinished:
		fmt.Fprintln(w, "Not finished. Settle the problems and run the same command again; crdshift rollback undoes a migration.")
	}
	for _, command := range report.StartCommands {
		fmt.Fprintf(w, "An operator is stopped. Unless its upgrade sets replicas, start it afterwards with:\n  %s\n", command)
	}
}

// readiness is the last line of a plan that has found no problem.
func readiness(warnings []migrations.Problem) string {
	const shown = 3
	var open []string
	for _, w := range warnings {
		if (w.Code == migrations.CodeUnchecked || w.Code == migrations.CodeOwnersUnchecked) && !slices.Contains(open, w.Cause) {
			open = append(open, w.Cause)
		}
	}
	switch {
	case len(open) == 0:
		return "Ready: migrate can go ahead."
	case len(open) > shown:
		open = append(open[:shown], fmt.Sprintf("and %d more above", len(open)-shown))
	}
	return "No problem found, but plan could not judge all: " + strings.Join(open, "; ") + "."
}

func printProblems(w io.Writer, title string, problems []migrations.Problem) {
	for _, p := range joinAlike(problems) {
		fmt.Fprintf(w, "%s %s", title, p.Code)
		if p.CRD != "" {
			fmt.Fprintf(w, " in %s", p.CRD)
		}
		fmt.Fprintf(w, ": %s\n", p.Cause)
		if len(p.Objects) > 0 {
			fmt.Fprintf(w, "  %s\n", listObjects(p.Objects))
		}
		if p.Cure != "" {
			fmt.Fprintf(w, "  cure: %s\n", p.Cure)
		}
		fmt.Fprintln(w)
	}
}

// joinAlike makes one of the problems that differ only in their CRD, and name no object.
func joinAlike(problems []migrations.Problem) (joined []migrations.Problem) {
	for _, p := range problems {
		i := slices.IndexFunc(joined, func(other migrations.Problem) bool {
			return other.Code == p.Code && other.Cause == p.Cause && other.Cure == p.Cure && other.CRD != "" && len(other.Objects) == 0
		})
		if i < 0 || p.CRD == "" || len(p.Objects) > 0 {
			joined = append(joined, p)
		} else {
			joined[i].CRD += ", " + p.CRD
		}
	}
	return joined
}

func listObjects(names []string) string {
	if n := len(names); n > namedObjects {
		return fmt.Sprintf("%d objects: %s, and %d more, which -o json lists", n, strings.Join(names[:namedObjects], ", "), n-namedObjects)
	}
	return phrase.Count(len(names), "object") + ": " + strings.Join(names, ", ")
}

// printManagers names those whose manifests a run leaves in the old shape, and the command that converts them.
func printManagers(w io.Writer, report *migrations.Report, convertCommand string) {
	var lines []string
	for _, c := range report.CRDs {
		for _, m := range c.Managers {
			lines = append(lines, fmt.Sprintf("  %s: %s of %s", m.Manager, phrase.Count(m.Objects, "object"), c.Name))
		}
	}
	if len(lines) > 0 && (report.Outcome == migrations.Migrated || report.Outcome == migrations.Ready) {
		fmt.Fprintf(w, "These field managers have written the old shape:\n%s\nConvert their manifests with:\n  %s\n\n", strings.Join(lines, "\n"), convertCommand)
	}
}
