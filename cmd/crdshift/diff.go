package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/project/finding"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// clusterArgument stands for the installed CRDs, unless a file has that name.
const clusterArgument = "cluster"

type diffFlags struct {
	migrations    migrationFlags
	reader        crdReader
	teacher       teacherFlags
	options       diff.Options
	all, scaffold bool
	cluster       clusterFlags
	output        reportFlag
}

func newDiffCommand() *cobra.Command {
	f := diffFlags{output: reportFlag{formats: []string{"markdown", "github", "junit"}}}
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List the breaking changes between two sets of CRDs",
		Long: `List the changes between two sets of CRDs, within each version and from one
version to the next, and exit 1 if any is breaking.

OLD and NEW are files, directories, charts, kustomizations, REF:PATH for any of those
in Git, or - for standard input. If OLD is the word "cluster", or is left out, it is the
installed CRDs that NEW names, and those that it seems to replace. With neither, they are
the last release and the working directory, as crdshift.yaml has them.`,
		Example: `  # What breaks, and a Migration to start from
  crdshift diff old-crds/ crds/
  crdshift diff old-crds/ crds/ --scaffold > migration.yaml

  # Learn it from the webhook that it is to replace
  crdshift diff crds/ crds/ --scaffold --against https://localhost:9443/convert --webhook-ca ca.crt

  # In CI: fail on what the Migration does not handle
  crdshift diff old-crds/ crds/ -m migration.yaml

  # Upgrade notes, from a Git tag
  crdshift diff v1.2.0:crds crds/ -m migrations/ -o markdown

  # Against what is installed
  crdshift diff cluster crds/`,
		Args: cobra.MaximumNArgs(2),
		RunE: f.run,
	}
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	f.teacher.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.scaffold, "scaffold", false, "print a Migration to start from, in place of the report; with -m, only what is left")
	flags.BoolVar(&f.all, "all", false, "list the safe changes too")
	flags.BoolVar(&f.options.AllVersions, "all-versions", false, "also compare versions with each other that OLD had already")
	flags.StringArrayVar(&f.options.Allow, "allow", nil, "accept the breaking changes of `CODE[:PATH]`; repeatable")
	f.output.bind(cmd)
	f.cluster.bind(cmd)
	for _, other := range []string{"output", "allow"} {
		cmd.MarkFlagsMutuallyExclusive("scaffold", other)
	}
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) (err error) {
	endSignOfLife := showSignOfLife(cmd)
	defer endSignOfLife()
	if f.options.Migrations, err = f.migrations.load(); err != nil {
		return err
	}
	// Both releases stay in memory, and the collector's headroom is in proportion to them.
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	oldPaths, newPaths, err := f.paths(cmd, args)
	if err != nil {
		return err
	}
	old, next, err := loadOldAndNew(cmd.Context(), oldPaths, newPaths, &f.reader, &f.cluster)
	if err != nil {
		return err
	}
	contract(cmd.ErrOrStderr(), "OLD", old)
	contract(cmd.ErrOrStderr(), "NEW", next)
	examples, err := f.teacher.examples(cmd.Context())
	if err != nil {
		return err
	}
	if f.scaffold {
		scaffold, err := diff.NewScaffold(old, next, diff.ScaffoldOptions{AllVersions: f.options.AllVersions, Given: f.options.Migrations, Released: f.options.Released, Examples: examples})
		if err != nil {
			return err
		}
		endSignOfLife()
		return printScaffold(cmd, scaffold)
	}
	if examples != nil {
		return errors.New("--against and --pairs are for --scaffold; to compare a Migration with them, use crdshift test")
	}
	report, err := compareCRDs(old, next, f.options)
	if err != nil {
		return err
	}
	endSignOfLife()
	err = f.output.print(cmd, printable{
		data:     report,
		text:     func(w io.Writer) { report.writeText(w, f.all) },
		findings: func() []finding.Finding { return report.findings(release.NewLocator(newPaths)) },
		markdown: func(w io.Writer) {
			convert := slices.Concat([]string{"crdshift", "convert"}, f.migrations.words(), []string{"-i", "YOUR-MANIFESTS"})
			report.WriteMarkdown(w, "Upgrade notes", shell.Flags(nil).Command(convert...))
		},
	})
	if err != nil || report.Breaking == 0 {
		return err
	}
	return errFindings
}

// paths returns those of OLD and of NEW. There are none for an OLD that is the cluster.
func (f *diffFlags) paths(cmd *cobra.Command, args []string) (old, next []string, err error) {
	if p := projectOf(cmd); p != nil {
		if !f.scaffold {
			f.options.Migrations = cmp.Or(f.options.Migrations, &engine.Set{}) // as for check
		}
		old, f.options.Released, err = lastRelease(p, f.options.Migrations)
		if old == nil {
			old = p.CRDs // nothing has been released, so nothing has changed
		}
		return old, p.CRDs, err
	}
	if len(args) == 0 {
		return nil, nil, errors.New("give OLD and NEW; or give no path at all, in a directory that has a " + v1alpha1.ProjectFile)
	}
	if _, statErr := os.Stat(args[0]); len(args) == 1 || args[0] == clusterArgument && statErr != nil {
		return nil, args[len(args)-1:], nil
	}
	return args[:1], args[1:], nil
}

// diffReport adds the hazards of the upgrade, which leave the exit status alone.
type diffReport struct {
	*diff.Report
	Hazards []hazard.Hazard `json:"hazards"`
}

func compareCRDs(old, next crdList, options diff.Options) (*diffReport, error) {
	changes, err := diff.Compare(old, next, options)
	if err != nil {
		return nil, err
	}
	hazards, err := hazard.OfRelease(old, next, changes.Changes)
	return &diffReport{changes, hazards}, err
}

func (r *diffReport) findings(locator *release.Locator) []finding.Finding {
	return append(r.Findings(locator.Find), hazard.Warnings(r.Hazards, locator.Find)...)
}

func (r *diffReport) writeText(w io.Writer, all bool) {
	for _, h := range r.Hazards {
		fmt.Fprintf(w, "warning %s: %s: %s\n  cure: %s\n", h.Code, h.CRD, h.Cause, h.Cure)
	}
	r.WriteText(w, all)
}

func loadOldAndNew(ctx context.Context, oldPaths, newPaths []string, reader *crdReader, cluster *clusterFlags) (old, next crdList, err error) {
	if oldPaths == nil {
		// What Crossplane has installed for an XRD has fields of its own, so it is no match for what is read here.
		if next, err = reader.load(newPaths, crd.FromDocuments); err != nil {
			return nil, nil, err
		}
		config, err := cluster.config()
		if err == nil {
			old, err = installedCRDs(ctx, config, next)
		}
		if err != nil {
			err = fmt.Errorf("reading OLD from the cluster: %w", err)
		}
		return old, next, err
	}
	var group errgroup.Group
	group.Go(func() (err error) { old, err = reader.loadOld(oldPaths, crd.FromDefinitions); return err })
	group.Go(func() (err error) { next, err = reader.loadOld(newPaths, crd.FromDefinitions); return err })
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	return old, next, reader.checkChoice(slices.Concat(old, next))
}

// contract takes the stubs for old fields out, which no stored object has.
func contract(stderr io.Writer, side string, crds crdList) {
	for i, c := range crds {
		if crd.IsExpanded(c) {
			fmt.Fprintf(stderr, "note: %s in %s is expanded, and is compared without its stubs for old fields\n", c.Name, side)
		}
		crds[i] = crd.Contracted(c)
	}
}

func installedCRDs(ctx context.Context, config *rest.Config, wanted crdList) (crdList, error) {
	surroundings, err := hazard.NewCluster(config, "")
	if err != nil {
		return nil, err
	}
	var installed crdList
	var upgrades []hazard.Upgrade
	for _, c := range wanted {
		upgrade := hazard.Upgrade{Target: c}
		live, err := surroundings.Client.CRDs.Get(ctx, c.Name, metav1.GetOptions{})
		if err == nil {
			installed, upgrade.Live = append(installed, live), live
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
		upgrades = append(upgrades, upgrade)
	}
	predecessors, err := surroundings.Predecessors(ctx, upgrades)
	for _, p := range predecessors {
		// One that is empty, or whose objects have all moved, is no concern of this release.
		if unmoved, err := surroundings.Unmoved(ctx, p.Old); err != nil || len(unmoved) > 0 {
			installed = append(installed, p.Old)
		}
	}
	return installed, err
}
