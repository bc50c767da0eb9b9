package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/verify"
)

func newTestCommand() *cobra.Command {
	var (
		migrations, crds, oldCRDs []string
		opts                      verify.Options
		output                    outputFlag
	)
	cmd := &cobra.Command{
		Use:   "test -m MIGRATION --crd NEW [--old-crd OLD] [DIR]",
		Short: "Test Migrations on golden files and generated objects",
		Long: `Test Migrations, with no cluster.

Golden files: each X.in.yaml in DIR has to convert to X.golden.yaml, whose
version sets the direction, or fail with the message in X.error.

Generated objects: objects made from the schemas have to convert to valid ones
that lose no field, come back unchanged through the webhook, and, within one
version, not change on a second run.

Coverage: every path that a step names has to be in a schema, and every field and
enum value of one schema needs a place in the other.`,
		Example: `  # A new version of a CRD
  crdshift test -m migration.yaml --crd crds/ testdata/

  # A change within one version, which needs the old schema too
  crdshift test -m migration.yaml --old-crd old-crds/ --crd crds/ testdata/

  # Write the golden files that are missing or differ
  crdshift test -m migration.yaml --crd crds/ testdata/ --update`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				opts.GoldenDir = args[0]
			}
			if len(migrations) == 0 {
				return errors.New("give the Migrations to test with -m")
			}
			if opts.Objects < 1 {
				return errors.New("--objects has to be at least 1")
			}
			_, set, err := readMigrationsWith(migrations, engine.LoadOptions{AllowTodo: true})
			if err != nil {
				return err
			}
			if opts.CRDs, err = loadCRDs(crds); err != nil {
				return err
			}
			if opts.OldCRDs, err = loadCRDs(oldCRDs); err != nil {
				return err
			}
			report, err := verify.Run(cmd.Context(), set, opts)
			if errors.Is(err, context.Canceled) {
				return failed(errors.New("interrupted"))
			}
			if err != nil {
				return err
			}
			if err := output.print(cmd.OutOrStdout(), report, report.WriteText); err != nil || report.Passed {
				return err
			}
			return errFindings
		},
	}
	bindMigrations(cmd, &migrations)
	flags := cmd.Flags()
	flags.StringArrayVar(&crds, "crd", nil, "file or directory at `PATH` with the new CRDs; repeatable; without it only golden files run")
	flags.StringArrayVar(&oldCRDs, "old-crd", nil, "file or directory at `PATH` with the previous release's CRDs; repeatable")
	flags.BoolVar(&opts.Update, "update", false, "write the golden files that are missing or differ")
	flags.Uint64Var(&opts.Seed, "seed", verify.DefaultSeed, "seed of the generated objects")
	flags.IntVar(&opts.Objects, "objects", verify.DefaultObjects, "generated objects to use for each conversion")
	output.bind(cmd)
	return cmd
}
