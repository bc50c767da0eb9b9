package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/migrations"
)

func newMigrateCommand() *cobra.Command {
	var (
		flags  migrateFlags
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "migrate [-m MIGRATION] --crd NEW",
		Short: "Upgrade CRDs and their stored objects",
		Long: `Upgrade CRDs and their stored objects, in all namespaces.

It checks every object before it writes one, and backs each up before it changes it.
If it is interrupted, the same command finishes the job. Exit status 0 means that
every object is valid, and stored in the new version and shape.`,
		Example: `  crdshift migrate -m migration.yaml --crd crds/
  crdshift migrate -m migration.yaml --crd crds/ -n my-system --stop deployment/my-operator --bypass-webhooks
  crdshift migrate -m v1-to-v2.yaml --crd crds/ --host-webhook :9443 --webhook-url https://admin-host.example.com:9443
  crdshift migrate -m migration.yaml --crd crds/ --accept-old-writes --webhook-service my-system/my-webhook
  crdshift migrate --crd crds/   # no Migration: store every object in the storage version`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.logFailure(flags.migrate(cmd, dryRun)) },
	}
	flags.bind(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "do as plan does")
	usualFlags(cmd, "migration", "crd", "namespace", "stop", "rollback-on-failure", "dry-run", "output", "verbose")
	return cmd
}

// migrateFlags are those of migrate, which plan takes too.
type migrateFlags struct {
	runFlags
	migrations migrationFlags
	reader     crdReader
	crds       []string
	webhookCA  string
	createCRDs bool
}

func (f *migrateFlags) bind(cmd *cobra.Command) {
	f.runFlags.bind(cmd)
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.crds, "crd", nil, "new CRDs, at `PATH`: a file, a directory, a chart, a kustomization, or - for standard input; repeatable")
	flags.BoolVar(&f.options.FixOwnerReferences, "fix-owner-references", false, "mend every owner reference that names an unserved version, and fail where that cannot be looked for")
	flags.BoolVar(&f.options.RollbackOnFailure, "rollback-on-failure", false, "undo the run if it does not finish")
	flags.BoolVar(&f.options.WithoutWebhook, "without-webhook", false, "convert across versions in place, although there is a webhook")
	flags.BoolVar(&f.options.AllowRollback, "allow-rollback", false, "if the CRDs are those from before a run, roll back to there")
	flags.StringVar(&f.options.Installation, "installation", "", "run as the Job of the installation `NAME`: stop its operator, roll back only its runs, and wait for a lock")
	flags.StringVar((*string)(&f.options.Hook), "hook", "", "with --installation, the `STAGE` of the release at which the Job runs: pre or post")
	flags.BoolVar(&f.options.AcceptOldWrites, "accept-old-writes", false, "go on taking the old shape, and have --webhook-service or --webhook-url convert it; a run without this contracts")
	flags.BoolVar(&f.options.DeleteMoved, "delete-moved", false, "delete the originals of moved objects, with no finalizer run and no dependent collected")
	flags.BoolVar(&f.createCRDs, "create-crds", true, "create the CRDs that are not installed; if false, only those that an emit step needs")
	flags.StringVar(&f.webhookCA, "webhook-ca", "", "`FILE` with the CA of --webhook-url or --webhook-service, unless something injects it")
}

// load reads the files that the flags name into the options.
func (f *migrateFlags) load() error {
	if len(f.crds) == 0 {
		return errors.New("--crd is needed: it names the CRDs to end up with")
	}
	documents, set, err := f.migrations.read(engine.LoadOptions{})
	if err != nil {
		return err
	}
	f.options.Converter, f.options.SkipMissingCRDs = (*conversion.Converter)(set), !f.createCRDs
	if f.options.CRDs, err = f.reader.load(f.crds, crd.FromDocumentsStrict); err != nil {
		return err
	}
	f.options.HelmTemplates = f.reader.templates
	if f.webhookCA != "" {
		if f.options.WebhookCA, err = os.ReadFile(f.webhookCA); err != nil {
			return fmt.Errorf("--webhook-ca: %w", err)
		}
	}
	files := slices.Concat(f.migrations.words(), repeated("--crd", f.crds))
	if f.options.Installation != "" {
		// The flags have the pod's paths. The documents have those that the Job was generated from.
		files, f.options.WaitForLock = repeated("-m", foldersOf(documents)), true
	}
	f.convertCommand = shell.Flags(nil).Command(slices.Concat([]string{"crdshift", "convert"}, files, []string{"-i", "PATH"})...)
	return nil
}

// foldersOf returns those of some documents' files, or for a file that is in none, its name.
func foldersOf(documents []input.Document) (paths []string) {
	for _, d := range documents {
		path := filepath.Dir(d.File)
		if path == "." {
			path = d.File
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f *migrateFlags) migrate(cmd *cobra.Command, planOnly bool) error {
	if err := f.load(); err != nil {
		return err
	}
	if planOnly {
		return f.run(cmd, migrations.Plan, planWording)
	}
	return f.run(cmd, migrations.Migrate, migrateWording)
}
