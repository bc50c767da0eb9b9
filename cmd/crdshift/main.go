// Crdshift migrates Kubernetes custom resources from one schema to the next.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/migrations"
)

func main() {
	os.Exit(run(untilSignal(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}

// untilSignal ends with the first signal, which asks the command to clean up. A second ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	causes := map[os.Signal]error{os.Interrupt: errors.New("interrupt signal received"), syscall.SIGTERM: migrations.ErrTerminated}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals)
		cancel(causes[first])
	}()
	return ctx
}

// run is the whole program. args starts with the program's name.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(args[0])
	root.SetArgs(args[1:])
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") { // how kubectl asks a plugin for completions
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	status := exitStatus(root.ExecuteContext(ctx), stderr)
	if status != exitDone && errors.Is(context.Cause(ctx), migrations.ErrTerminated) {
		return exitTerminated
	}
	return status
}

func newRootCommand(program string) *cobra.Command {
	root := &cobra.Command{
		Use:   "crdshift",
		Short: "Schema migrations for Kubernetes custom resources",
		Long: `Schema migrations for Kubernetes custom resources.

One Migration file drives the conversion webhook, the upgrade of a cluster's
stored objects, and the rewrite of the manifests in Git.

Exit status: 0 done, or nothing found; 1 findings, a refusal, or an unfinished
migration; 2 could not start; 143 ended early by SIGTERM.`,
		Example: `  crdshift init && crdshift generate && crdshift check
  crdshift migrate -m migration.yaml --crd crds/
  crdshift convert -m migration.yaml -i manifests/`,
		Version:           readBuildInfo().Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: fillPaths,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl crdshift"}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	groupFlagsInHelp(root)
	addCommands(root, "For the operator's author:",
		newInitCommand(), newGenerateCommand(), newCheckCommand(), newDiffCommand(), newTestCommand(), newManifestsCommand(), newExpandCommand(), newServeCommand())
	addCommands(root, "For the cluster's admin:",
		newPlanCommand(), newMigrateCommand(), newRollbackCommand(), newStatusCommand(), newHistoryCommand(), newDoctorCommand())
	addCommands(root, "For whoever keeps manifests in Git:", newConvertCommand())
	root.AddCommand(newVersionCommand())
	return root
}
