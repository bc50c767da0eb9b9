package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/doctor"
)

type doctorFlags struct {
	options        doctor.Options
	migrations     migrationFlags
	reader         crdReader
	serviceAccount string
	cluster        clusterFlags
	output         outputFlag
}

func newDoctorCommand() *cobra.Command {
	f := &doctorFlags{}
	cmd := &cobra.Command{
		Use:   "doctor [CRD-NAME...]",
		Short: "Find out why an upgrade is stuck, or will be",
		Long: `Find out why an upgrade is stuck, or will be. It changes nothing.

It examines the named CRDs, or else those of --crd, or else all, and prints each
finding with its cause, evidence and cure, root causes first.

Exit status: 0 nothing found; 1 findings, or a check that broke off.`,
		Example: `  crdshift doctor
  crdshift doctor --crd release.yaml --service-account shop/operator
  crdshift doctor widgets.example.com -o json`,
		RunE: f.run,
	}
	f.cluster.bind(cmd)
	f.output.bind(cmd)
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.options.ComingPaths, "crd", nil, "the CRDs that the release ships, at `PATH`; repeatable")
	flags.StringVar(&f.serviceAccount, "service-account", "", "the operator's service account, as `NAMESPACE/NAME`, to check its permissions")
	flags.DurationVar(&f.options.StuckAfter, "stuck-after", 5*time.Minute, "how long a deletion or a reconciliation may take")
	flags.DurationVar(&f.options.Observe, "observe", 3*time.Second, "how long to watch whether the API server still refuses status writes, if it has refused any")
	flags.IntVar(&f.options.MaxObjects, "max-objects", 20, "how many objects of a CRD to list for one code; the rest are counted")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command, names []string) (err error) {
	o := f.options
	o.Names, o.ClusterFlags, o.Namespace = names, f.cluster.selection(), f.cluster.namespace()
	o.MigrationPaths, o.ReleaseFlags = f.migrations.paths, append(repeated("--param", f.migrations.params), f.reader.words()...)
	if o.MaxObjects < 1 || o.StuckAfter < 0 || o.Observe < 0 {
		return errors.New("--max-objects has to be at least 1, and --stuck-after and --observe at least 0")
	}
	if f.serviceAccount != "" {
		if o.ServiceAccount, err = parseNamespacedName("--service-account", f.serviceAccount, f.cluster.namespace()); err != nil {
			return err
		}
	}
	if len(o.MigrationPaths) > 0 {
		if len(o.ComingPaths) == 0 {
			return errors.New("-m needs --crd, the CRDs that the Migrations lead to")
		}
		if o.Migrations, err = f.migrations.load(); err != nil {
			return err
		}
	}
	if o.Coming, err = f.reader.load(o.ComingPaths, withoutXRDs); err != nil {
		return err
	}
	o.HelmTemplates = f.reader.templates
	config, err := f.cluster.config()
	if err != nil {
		return err
	}
	report, err := whileWorking(cmd.ErrOrStderr(), func() (*doctor.Report, error) { return doctor.Run(cmd.Context(), config, o) })
	if err != nil {
		return err
	}
	if err := f.output.print(cmd.OutOrStdout(), report, report.Print); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Cluster: %s\nCRDs examined: %d, objects: %d, findings: %d\n", report.Cluster, report.CRDs, report.Objects, len(report.Findings))
	for _, note := range report.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	if !report.Healthy() {
		return errFindings
	}
	return nil
}
