package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// teacherFlags say what a scaffold learns from.
type teacherFlags struct {
	against againstFlags
	pairs   string
}

func (f *teacherFlags) bind(cmd *cobra.Command) {
	f.against.bind(cmd, "with --scaffold, learn the steps from the conversion webhook at `URL`, by generated objects")
	cmd.Flags().StringVar(&f.pairs, "pairs", "", "with --scaffold, learn the steps from the golden files in `DIR`")
	cmd.MarkFlagsMutuallyExclusive("against", "pairs", "migration")
}

// examples returns nil if there is nothing to learn from.
func (f *teacherFlags) examples(ctx context.Context) (func(source, target *crd.Schema) ([]ownwebhook.Example, error), error) {
	webhook, err := f.against.webhook()
	switch {
	case err != nil || webhook == nil && f.pairs == "":
		return nil, err
	case webhook != nil:
		return func(source, target *crd.Schema) ([]ownwebhook.Example, error) {
			if source.GroupVersionKind().GroupKind() != target.GroupVersionKind().GroupKind() {
				return nil, nil // no webhook converts that
			}
			return webhook.NewQuiz(source, target).Survey(ctx, test.DefaultSeed)
		}, nil
	}
	all, err := test.Examples(f.pairs)
	return func(source, target *crd.Schema) ([]ownwebhook.Example, error) {
		return slices.DeleteFunc(slices.Clone(all), func(e ownwebhook.Example) bool { return !isOf(source, e.In) || !isOf(target, e.Out) }), nil
	}, err
}

func isOf(s *crd.Schema, object *jsontree.Node) bool {
	return schema.FromAPIVersionAndKind(object.Get("apiVersion").Text(), object.Get("kind").Text()) == s.GroupVersionKind()
}

func printScaffold(cmd *cobra.Command, s *diff.Scaffold) error {
	switch {
	case s.Migrations == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "no object needs a step, so there is no Migration to write")
	case s.Todos > 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "open decisions: %d; crdshift test fails until each todo step is replaced or deleted\n", s.Todos)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Includes)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "annotate the CRD %s with `%s: %s`, so that a fresh install is known to need none of these steps\n", name, marks.IncludesAnnotation, s.Includes[name])
	}
	_, err := cmd.OutOrStdout().Write(s.Text)
	return err
}
