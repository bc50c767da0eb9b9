package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/migrations"
)

func newRollbackCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "rollback CRD-NAME",
		Short: "Undo the last run that changed a CRD",
		Long: `Undo the whole of the last run that changed a CRD, finished or not.

It restores all the CRDs of that run and their objects, deletes the objects that the
run emitted, and starts the operator that it stopped. If a spec has been edited
or an object created since, it names that and changes nothing.`,
		Example: `  crdshift rollback widgets.example.com
  crdshift rollback widgets.example.com --backup-dir ./backups`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.logFailure(flags.run(cmd, func(ctx context.Context, config *rest.Config, options migrations.Options) (*migrations.Report, error) {
				return migrations.Rollback(ctx, config, args[0], options)
			}, rollbackWording))
		},
	}
	flags.bind(cmd)
	return cmd
}
