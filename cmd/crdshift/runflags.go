package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/migrations"
)

// runFlags are what plan, migrate and rollback share.
type runFlags struct {
	cluster        clusterFlags
	output         outputFlag
	verbose        bool
	options        migrations.Options
	timeout        time.Duration
	terminationLog string
	owned          []string
	service        string
	// convertCommand is set for an upgrade.
	convertCommand string
}

func (f *runFlags) bind(cmd *cobra.Command) {
	f.cluster.bind(cmd)
	f.output.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also show each CRD's phases, and one changed object")
	flags.StringVar(&f.options.BackupDir, "backup-dir", "", "keep the backup in files under `DIR`, and not in Secrets")
	flags.IntVar(&f.options.Concurrency, "concurrency", 16, "most writes in flight; there are fewer while the API server is slow")
	flags.Float64Var(&f.options.QPS, "qps", 0, "most requests a second for single objects (default: no limit)")
	flags.DurationVar(&f.timeout, "timeout", 0, "give up after this long (default: never)")
	flags.DurationVar(&f.options.Settle, "settle", 0, "time that other API servers get to take up a changed CRD (default: 2s, where there may be any)")
	flags.StringArrayVar(&f.options.Stop, "stop", nil, stopUsage)
	guardFlag{&f.options.Guard, &f.options.GuardIfPossible, &f.options.NoGuard}.bind(cmd)
	flags.BoolVar(&f.options.BypassWebhooks, "bypass-webhooks", false, "exempt this user from the kinds' admission webhooks and policies while the run lasts")
	flags.StringArrayVar(&f.owned, "owned-resource", nil, "look for dependents only in `RESOURCE.GROUP`, or in none; repeatable")
	flags.StringVar(&f.options.HostWebhook, "host-webhook", "", "serve the conversion from this process, on `ADDRESS`, so that each version shows its own shape during an upgrade")
	flags.StringVar(&f.service, "webhook-service", "", "the Service `[NAMESPACE/]NAME[:PORT]` that leads to --host-webhook, or else is to be the conversion webhook")
	flags.StringVar(&f.options.WebhookURL, "webhook-url", "", "the same, as a `URL`")
	flags.StringVar(&f.terminationLog, "termination-log", "", "write the cause of a failure to `FILE` as well")
}

type runFunc func(context.Context, *rest.Config, migrations.Options) (*migrations.Report, error)

// run calls do and prints its report.
func (f *runFlags) run(cmd *cobra.Command, do runFunc, words wording) error {
	return f.runOn(cmd, f.cluster.config, do, words)
}

func (f *runFlags) runOn(cmd *cobra.Command, connect func() (*rest.Config, error), do runFunc, words wording) error {
	if f.options.Concurrency < 1 || f.options.QPS < 0 || f.timeout < 0 || f.options.Settle < 0 {
		return errors.New("--concurrency has to be at least 1, and --qps, --timeout and --settle cannot be negative")
	}
	config, err := connect()
	if err != nil {
		return err
	}
	service, err := parseServiceReference(f.service, f.cluster.namespace())
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the --timeout of %s has passed", f.timeout))
		defer cancel()
	}
	progress, endProgress := showProgress(cmd.ErrOrStderr())
	options := f.options
	options.Namespace, options.Progress = f.cluster.namespace(), progress.update
	options.WebhookService, options.Sample = service, f.verbose
	for _, text := range f.owned {
		options.OwnedResources = append(options.OwnedResources, schema.ParseGroupResource(text))
	}
	if cmd.Flags().Changed("settle") {
		options.Settle = cmp.Or(options.Settle, -1) // to the library, zero means the default
	}
	report, err := do(ctx, config, options)
	endProgress()
	if report == nil {
		return err
	}
	printErr := f.output.print(cmd.OutOrStdout(), report, func(w io.Writer) {
		runPrinter{w, f.verbose, f.convertCommand}.print(report, words)
	})
	return failed(errors.Join(err, printErr))
}

// logFailure puts err where Kubernetes shows it for a pod that failed.
func (f *runFlags) logFailure(err error) error {
	const limit = 4096 // the kubelet keeps only the end of a longer message
	if err == nil || f.terminationLog == "" {
		return err
	}
	text := err.Error()
	return errors.Join(err, os.WriteFile(f.terminationLog, []byte(text[:min(len(text), limit)]), 0o600))
}

// parseServiceReference takes a Service with no namespace to be in ownNamespace, which may be "".
func parseServiceReference(text, ownNamespace string) (*apiextensionsv1.ServiceReference, error) {
	if text == "" {
		return nil, nil
	}
	address, portText, hasPort := strings.Cut(text, ":")
	namespace, name, hasNamespace := strings.Cut(address, "/")
	if !hasNamespace {
		namespace, name = ownNamespace, address
	}
	service := &apiextensionsv1.ServiceReference{Namespace: namespace, Name: name}
	port, err := strconv.ParseUint(portText, 10, 16)
	if hasPort {
		service.Port = new(int32(port))
	}
	if namespace == "" || name == "" || hasPort && err != nil {
		return nil, fmt.Errorf("--webhook-service %q: write NAMESPACE/NAME, or NAMESPACE/NAME:PORT", text)
	}
	return service, nil
}
