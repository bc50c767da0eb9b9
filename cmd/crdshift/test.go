package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test"
)

func newTestCommand() *cobra.Command {
	var (
		crds, oldCRDs []string
		migrations    migrationFlags
		reader        crdReader
		against       againstFlags
		opts          test.Options
		allow         []string
		output        = reportFlag{formats: []string{"github", "junit"}}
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

  # Prove it equal to the webhook that it replaces
  crdshift test -m migration.yaml --crd crds/ --against https://localhost:9443/convert --webhook-ca ca.crt

  # Write the golden files that are missing or differ
  crdshift test -m migration.yaml --crd crds/ testdata/ --update`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				opts.GoldenDir = args[0]
			}
			p := projectOf(cmd)
			if len(migrations.paths) == 0 && p == nil {
				return errors.New("give the Migrations to test with -m")
			}
			if opts.Objects < 1 {
				return errors.New("--objects has to be at least 1")
			}
			_, set, err := migrations.read(engine.LoadOptions{AllowTodo: true})
			if err != nil {
				return err
			}
			set = cmp.Or(set, &engine.Set{})
			if p != nil {
				opts.GoldenDir = cmp.Or(opts.GoldenDir, p.Golden)
				if oldCRDs, opts.Released, err = lastRelease(p, set); err != nil {
					return err
				}
			}
			if opts.OldCRDs, err = reader.loadOld(oldCRDs, contracted); err != nil {
				return err
			}
			if opts.CRDs, err = reader.load(crds, contracted); err != nil {
				return err
			}
			if opts.Against, err = against.webhook(); err != nil {
				return err
			}
			defer collectLessOften()()
			report, err := whileWorking(cmd.ErrOrStderr(), func() (*test.Report, error) { return testWithDiff(cmd.Context(), set, opts, allow) })
			if errors.Is(err, context.Canceled) {
				return failed(errors.New("interrupted"))
			}
			if err != nil {
				return err
			}
			if err := output.print(cmd, printable{data: report, text: report.WriteText, findings: report.Placed}); err != nil || report.Passed {
				return err
			}
			return errFindings
		},
	}
	migrations.bind(cmd)
	reader.bind(cmd)
	against.bind(cmd, "compare with the conversion webhook at `URL`, on generated objects")
	flags := cmd.Flags()
	flags.StringArrayVar(&crds, "crd", nil, "file or directory at `PATH` with the new CRDs; repeatable; without it only golden files run")
	flags.StringArrayVar(&oldCRDs, "old-crd", nil, "file or directory at `PATH` with the previous release's CRDs; repeatable")
	flags.BoolVar(&opts.Update, "update", false, "write the golden files that are missing or differ")
	flags.BoolVar(&opts.IgnoreZero, "ignore-zero", false, `take "", 0, false, [], {} and null for absent, with --against and in golden files`)
	flags.Uint64Var(&opts.Seed, "seed", test.DefaultSeed, "seed of the generated objects")
	flags.IntVar(&opts.Objects, "objects", test.DefaultObjects, "generated objects to use for each conversion")
	flags.StringArrayVar(&allow, "allow", nil, "as for diff, accept the breaking changes of `CODE[:PATH]` that no object shows; repeatable")
	output.bind(cmd)
	return cmd
}

// testWithDiff also fails a kind's Migrations on each change of a field that diff calls breaking. Generated objects can miss one, such as a new rule.
func testWithDiff(ctx context.Context, set *engine.Set, opts test.Options, allow []string) (*test.Report, error) {
	if len(opts.OldCRDs) == 0 {
		return test.Run(ctx, set, opts)
	}
	changes, err := diff.Compare(opts.OldCRDs, opts.CRDs, diff.Options{Migrations: set, Released: opts.Released, Allow: allow})
	if err != nil {
		return nil, err
	}
	opts.Accepted = changes.Accepted
	report, err := test.Run(ctx, set, opts)
	if err != nil {
		return nil, err
	}
	for _, c := range opts.CRDs {
		kind := set.Kind(crd.GroupKind(c))
		for _, change := range changes.Changes {
			if kind != nil && change.CRD == c.Name && change.Status == diff.Breaking && change.Path != "" {
				report.AddUnlessFound(test.Finding{
					Code: string(change.Code), Subject: change.Subject(), Path: change.Path, Cause: change.Detail(),
					Cure: "diff finds this in the schemas: handle it, or accept the code " + string(change.Code),
				}, kind.Migrations[len(kind.Migrations)-1].Position, change.Paths()...)
			}
		}
	}
	return report, nil
}

// collectLessOften trades memory for time while objects are generated, each of which is soon garbage. It returns how to end that.
func collectLessOften() (end func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(300)
	return func() { debug.SetGCPercent(before) }
}
