package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/migrations"
)

type rollbackFlags struct {
	runFlags
	migrations migrationFlags
	dryRun     bool
}

func newRollbackCommand() *cobra.Command {
	var f rollbackFlags
	cmd := &cobra.Command{
		Use:   "rollback CRD-NAME",
		Short: "Undo the last run that changed a CRD, or several",
		Long: `Undo the whole of the last run that changed a CRD, finished or not.

It restores all the CRDs of that run and their objects, deletes the objects that the
run emitted, and starts the operator that it stopped, unless that has been upgraded since.
Later edits and new objects are carried back by the inverse steps. If a value has no
way back, it names the object and the path, and changes nothing.

The backup holds the Migrations. -m is for one of the first release, which does not.`,
		Example: `  crdshift rollback widgets.example.com --dry-run
  crdshift rollback widgets.example.com --backup-dir ./backups
  crdshift rollback widgets.example.com --run 20260301-101500123-k3xq   # from crdshift history`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.logFailure(f.rollBack(cmd, args[0])) },
	}
	f.bind(cmd)
	f.migrations.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.options.Run, "run", "", "go back through all runs to before the one with this `ID`")
	flags.BoolVar(&f.options.Force, "force", false, "back up and drop the values that have no way back")
	flags.BoolVar(&f.dryRun, "dry-run", false, "report what it would do, and change nothing")
	usualFlags(cmd, "namespace", "stop", "dry-run", "run", "force", "output", "verbose")
	return cmd
}

func (f *rollbackFlags) rollBack(cmd *cobra.Command, name string) error {
	set, err := f.migrations.load()
	if err != nil {
		return err
	}
	f.options.Converter = (*conversion.Converter)(set)
	do, words := migrations.Rollback, rollbackWording
	if f.dryRun {
		do, words = migrations.PlanRollback, rollbackPlanWording
	}
	return f.run(cmd, func(ctx context.Context, config *rest.Config, options migrations.Options) (*migrations.Report, error) {
		return do(ctx, config, name, options)
	}, words)
}
