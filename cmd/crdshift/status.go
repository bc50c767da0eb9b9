package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/migrations"
)

// inspectFlags are what status and history share.
type inspectFlags struct {
	cluster   clusterFlags
	output    outputFlag
	backupDir string
}

func (f *inspectFlags) bind(cmd *cobra.Command) {
	f.cluster.bind(cmd)
	f.output.bind(cmd)
	cmd.Flags().StringVar(&f.backupDir, "backup-dir", "", "the backups are in files under `DIR`, and not in Secrets")
}

func (f *inspectFlags) options() migrations.Options {
	return migrations.Options{Namespace: f.cluster.namespace(), BackupDir: f.backupDir}
}

func newStatusCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "status [CRD-NAME...]",
		Short: "Show where CRDs stand, and what is left to do",
		Long: `Show, for each CRD, the versions that it serves and stores, the last Migration that
it includes, its last run and what that reported, whether it is guarded, and whether it
and its objects are still as that run left them. It changes nothing.

With no name it shows all CRDs that a run or an author has marked.

Exit status: 0 all is well; 1 something needs a person.`,
		Example: `  crdshift status
  crdshift status widgets.example.com -o json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			config, err := f.cluster.config()
			if err != nil {
				return err
			}
			report, err := whileWorking(cmd.ErrOrStderr(), func() (*migrations.StatusReport, error) {
				return migrations.Status(cmd.Context(), config, names, f.options())
			})
			if err != nil {
				return err
			}
			if err := f.output.print(cmd.OutOrStdout(), report, func(w io.Writer) { printStatus(w, report) }); err != nil {
				return err
			}
			if slices.ContainsFunc(report.CRDs, func(c migrations.CRDStatus) bool { return len(c.Problems) > 0 }) {
				return errFindings
			}
			return nil
		},
	}
	f.bind(cmd)
	return cmd
}

func printStatus(w io.Writer, report *migrations.StatusReport) {
	printCluster(w, report.Cluster)
	if len(report.CRDs) == 0 {
		fmt.Fprintln(w, "No CRD has been through a run.")
	}
	for _, c := range report.CRDs {
		fmt.Fprintf(w, "%s\n  served:   %s\n  stored:   %s\n", c.Name, strings.Join(c.Served, ", "), strings.Join(c.Stored, ", "))
		fmt.Fprintf(w, "  includes: %s\n  last run: %s\n", cmp.Or(c.Includes, "no Migration"), describeLastRun(c.LastRun))
		fmt.Fprintf(w, "  guarded:  %s\n", map[bool]string{true: "yes", false: "no"}[c.Guarded])
		printOldWriters(w, c)
		fmt.Fprintln(w)
		printProblems(w, "Warning", c.Warnings)
		printProblems(w, "Problem", c.Problems)
		printLastReport(w, c.LastReport)
	}
}

func printLastReport(w io.Writer, report *migrations.LastReport) {
	if report == nil || len(report.Problems)+len(report.Warnings) == 0 {
		return
	}
	fmt.Fprintf(w, "The last %s ended at %s, with the outcome %s. It said:\n\n", report.Command, report.Ended.Format(time.RFC3339), report.Outcome)
	printProblems(w, "Warning", report.Warnings)
	printProblems(w, "Problem", report.Problems)
}

func printOldWriters(w io.Writer, c migrations.CRDStatus) {
	switch {
	case !c.Expanded:
	case len(c.OldWriters) > 0:
		fmt.Fprintln(w, "  expanded: it takes the old shape, which these still write")
	case slices.ContainsFunc(c.Warnings, func(p migrations.Problem) bool { return p.Code == migrations.CodeUnchecked }):
		fmt.Fprintln(w, "  expanded: it takes the old shape")
	default:
		fmt.Fprintln(w, "  expanded: it takes the old shape, which nobody's last write has had")
	}
	for _, writer := range c.OldWriters {
		fmt.Fprintf(w, "    %s, to %s\n", writer.Manager, listObjects(writer.Objects))
	}
}

func describeLastRun(run *migrations.LastRun) string {
	if run == nil {
		return "none"
	}
	text := "one that found nothing to change"
	if run.ID != "" {
		text = fmt.Sprintf("%s, begun %s, %s", run.ID, run.Began.Format(time.RFC3339), run.State)
	}
	switch {
	case run.AsLeft:
		return text + "; the CRD is as it left it"
	case run.State == "finished":
		return text + "; the CRD has since been changed by " + cmp.Or(run.ChangedBy, "someone")
	}
	return text
}
