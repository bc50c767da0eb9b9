package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/project"
)

func newInitCommand() *cobra.Command {
	var o project.InitOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write crdshift.yaml for this repository",
		Long: `Look at the repository, and write crdshift.yaml: where the CRDs, Migrations and
samples are, how releases are tagged, and what is shipped.

It knows a kubebuilder project, a Helm chart, and a folder of CRDs. In the directory
that has the file, commands that are given no paths take them from there.`,
		Example: `  crdshift init --image "$IMAGE"
  crdshift init --crd deploy/crds`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			lines, err := project.Init(o)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n"))
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&o.CRDs, "crd", nil, "the CRDs that a release ships, at `PATH`; repeatable (default: those that it finds)")
	cmd.Flags().StringVar(&o.Image, "image", "", "`REFERENCE` of crdshift's image in your registry, for the upgrade Job")
	return cmd
}
