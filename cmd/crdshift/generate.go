package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/project"
	"github.com/crdshift/crdshift/internal/project/finding"
)

func newGenerateCommand() *cobra.Command {
	var since sinceFlag
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Draft the next Migration, and write all that follows from it",
		Long: `Draft the next Migration from what has changed in the CRDs since the last release.
While a Migration has a todo, list those and exit 1.

Then stamp the CRDs with their last Migration, convert the samples, and write the Job
and the upgrade notes that crdshift.yaml asks for. Run it after controller-gen.
A second run changes nothing, and no file that a person has written is replaced.`,
		Example: `  make manifests && crdshift generate`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			workspace, err := since.open(cmd)
			if err != nil {
				return err
			}
			outcome, err := whileWorking(cmd.ErrOrStderr(), func() (*project.Outcome, error) { return workspace.Generate(cmd.Context()) })
			isDone := finding.Count(outcome.Findings, finding.Error) == 0
			printErr := outputFlag("").print(cmd.OutOrStdout(), nil, func(w io.Writer) {
				for _, action := range outcome.Actions {
					fmt.Fprintln(w, action)
				}
				for _, f := range outcome.Findings {
					fmt.Fprintln(w, f)
				}
				if !isDone {
					fmt.Fprintln(w, "Not finished: settle the above, and run crdshift generate again.")
				} else if err == nil && len(outcome.Actions) == 0 {
					fmt.Fprintln(w, "Nothing to do.")
				}
			})
			if err = errors.Join(err, printErr); err != nil || isDone {
				return err
			}
			return errFindings
		},
	}
	since.bind(cmd)
	return cmd
}
