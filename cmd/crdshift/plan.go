package main

import "github.com/spf13/cobra"

func newPlanCommand() *cobra.Command {
	var flags migrateFlags
	cmd := &cobra.Command{
		Use:   "plan [-m MIGRATION] --crd NEW",
		Short: "Show what migrate would do and drop, and what would stop it",
		Long: `Show what migrate would do and drop, and what would stop it.

It takes the flags of migrate, and writes nothing. Exit status 0 means that migrate
can go ahead.`,
		Example: `  crdshift plan -m migration.yaml --crd crds/
  crdshift plan -m migration.yaml --crd crds/ -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.logFailure(flags.migrate(cmd, true)) },
	}
	flags.bind(cmd)
	return cmd
}
