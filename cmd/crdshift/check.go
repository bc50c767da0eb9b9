package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/project"
	"github.com/crdshift/crdshift/internal/project/finding"
)

func newCheckCommand() *cobra.Command {
	var since sinceFlag
	output := reportFlag{formats: []string{"markdown", "github", "junit"}}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check a project against its last release: the one line for CI",
		Long: `Check the project of crdshift.yaml against its last release, and exit 1 if anything fails:

  - no released Migration has been edited
  - diff: the Migrations handle every breaking change
  - test: they work on generated objects and golden files
  - all that generate writes is up to date, the samples included

It writes nothing. A project with no tag or no Migration yet passes.`,
		Example: `  crdshift check
  crdshift check --since v1.2.0 -o github`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			workspace, err := since.open(cmd)
			if err != nil {
				return err
			}
			defer collectLessOften()()
			report, err := whileWorking(cmd.ErrOrStderr(), func() (*project.Report, error) { return workspace.Check(cmd.Context()) })
			if err != nil {
				return err
			}
			err = output.print(cmd, printable{
				data: report, text: report.WriteText,
				findings: func() []finding.Finding { return report.Findings },
				markdown: func(w io.Writer) {
					if report.Changes != nil {
						fmt.Fprintf(w, "%s", workspace.UpgradeNotes(report.Changes))
					}
					if !report.Passed {
						report.WriteText(cmd.ErrOrStderr())
					}
				},
			})
			if err != nil || report.Passed {
				return err
			}
			return errFindings
		},
	}
	since.bind(cmd)
	output.bind(cmd)
	return cmd
}
