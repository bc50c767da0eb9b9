package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/snapshot"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/migrations"
)

type planFlags struct {
	migrateFlags
	from     []string
	scaffold bool
}

func newPlanCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan [-m MIGRATION] --crd NEW",
		Short: "Show what migrate would do and drop, and what would stop it",
		Long: `Show what migrate would do and drop, and what would stop it.

It takes the flags of migrate, and writes nothing. Exit status 0 means that migrate
can go ahead; with --from, as far as the objects go.`,
		Example: `  crdshift plan -m migration.yaml --crd crds/
  crdshift plan -m migration.yaml --crd crds/ -o json
  crdshift plan --crd crds/ --scaffold > migration.yaml        # the steps that this cluster needs
  crdshift plan -m migration.yaml --crd crds/ --from saved/    # with no cluster`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.logFailure(f.plan(cmd)) },
	}
	f.bind(cmd)
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "plan with no cluster, on the CRDs and objects saved at `PATH`: a file, a directory or a Velero archive; repeatable")
	cmd.Flags().BoolVar(&f.scaffold, "scaffold", false, "print a Migration with only the steps that the stored objects need, in place of the report")
	cmd.MarkFlagsMutuallyExclusive("scaffold", "output")
	usualFlags(cmd, "migration", "crd", "namespace", "stop", "from", "scaffold", "output", "verbose")
	return cmd
}

func (f *planFlags) plan(cmd *cobra.Command) error {
	if err := f.load(); err != nil {
		return err
	}
	if !f.scaffold {
		return f.runOn(cmd, f.connect, f.run, planWording)
	}
	config, err := f.connect()
	if err != nil {
		return err
	}
	installed, err := installedCRDs(cmd.Context(), config, f.options.CRDs)
	if err != nil {
		return failed(err)
	}
	objects, err := storedObjects(cmd.Context(), config, installed)
	if err != nil {
		return failed(err)
	}
	contract(cmd.ErrOrStderr(), "the cluster", installed)
	contract(cmd.ErrOrStderr(), "--crd", f.options.CRDs)
	scaffold, err := whileWorking(cmd.ErrOrStderr(), func() (*diff.Scaffold, error) {
		return diff.NewScaffold(installed, f.options.CRDs, diff.ScaffoldOptions{Given: (*engine.Set)(f.options.Converter), Objects: objects})
	})
	if err != nil {
		return err
	}
	return printScaffold(cmd, scaffold)
}

// run collects garbage sooner for a saved cluster, which stays in memory throughout.
func (f *planFlags) run(ctx context.Context, config *rest.Config, options migrations.Options) (*migrations.Report, error) {
	if len(f.from) > 0 && os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	return migrations.Plan(ctx, config, options)
}

func (f *planFlags) connect() (*rest.Config, error) {
	if len(f.from) == 0 {
		return f.cluster.config()
	}
	var docs []input.Document
	for _, path := range f.from {
		found, err := f.readSaved(path)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	saved, err := snapshot.New(docs)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	var kinds []schema.GroupKind
	for _, c := range f.options.CRDs {
		kinds = append(kinds, crd.GroupKind(c))
	}
	for _, m := range (*engine.Set)(f.options.Converter).Moves() {
		kinds = append(kinds, m.GroupKind)
	}
	if i := slices.IndexFunc(kinds, saved.Lacks); i >= 0 {
		return nil, fmt.Errorf("--from: objects of %s were saved, and their CRD was not: add the output of kubectl get crd -o yaml", kinds[i])
	}
	return saved.Config(), nil
}

func (f *planFlags) readSaved(path string) ([]input.Document, error) {
	if path == "-" {
		return f.reader.readStdin(input.ParseObjects)
	}
	return snapshot.Read(path)
}

// storedObjects returns those of each CRD that have not moved, at the version that it stores.
func storedObjects(ctx context.Context, config *rest.Config, crds crdList) (map[schema.GroupVersionKind][]*jsontree.Node, error) {
	client, err := kube.NewTyped(config)
	if err != nil {
		return nil, err
	}
	objects := map[schema.GroupVersionKind][]*jsontree.Node{}
	for _, c := range crds {
		gvk := crd.GroupKind(c).WithVersion(crd.ServedVersion(c))
		list := client.Dynamic.Resource(gvk.GroupVersion().WithResource(c.Spec.Names.Plural)).List
		err := kube.EachTyped(ctx, list, metav1.ListOptions{}, func(o *unstructured.Unstructured) {
			if o.SetManagedFields(nil); o.GetAnnotations()[marks.MovedToAnnotation] == "" {
				object, _ := jsontree.FromAny(o.Object) // it was JSON
				objects[gvk] = append(objects[gvk], object)
			}
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", c.Name, err)
		}
	}
	return objects, nil
}
