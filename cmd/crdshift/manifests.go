package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/manifests"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func newManifestsCommand() *cobra.Command {
	job, webhook := newManifestsJobCommand(), newManifestsWebhookCommand()
	cmd := &cobra.Command{
		Use:     "manifests job|webhook",
		Short:   "Print what to install: the upgrade Job or the conversion webhook",
		Example: job.Example + "\n" + webhook.Example,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("say which manifests, job or webhook: see %s --help", cmd.CommandPath())
		},
	}
	cmd.AddCommand(job, webhook)
	return cmd
}

func newManifestsJobCommand() *cobra.Command {
	var (
		o      manifests.JobOptions
		caFile string
		files  manifestFiles
	)
	cmd := &cobra.Command{
		Use:   "job [-m MIGRATION] --crd NEW --image REF",
		Short: "Print a Job that runs migrate, with its files and permissions",
		Long: `Print a Job that runs migrate and rolls back if it fails, with its files in
ConfigMaps and a service account that has only the permissions that the run needs.

It stops its own release's operator where objects change their shape. After a revert,
the earlier release's Job rolls the objects back.`,
		Example: `  crdshift manifests job -m migrations/ --crd crds/ --image "$IMAGE" -n shop | kubectl apply -f -
  crdshift manifests job -m migrations/ --crd crds/ --image "$IMAGE" --hook helm > chart/templates/migrate.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if caFile != "" {
				if o.WebhookCA, err = os.ReadFile(caFile); err != nil {
					return fmt.Errorf("--webhook-ca: %w", err)
				}
			}
			return files.print(cmd, &o.Options, crd.FromDocumentsStrict, func() (*manifests.Bundle, error) { return manifests.Job(o) })
		},
	}
	files.bind(cmd, &o.Options)
	flags := cmd.Flags()
	flags.StringVar(&o.Hook, "hook", "", "run it before and after each install, upgrade and rollback, for this `TOOL`: helm or argocd")
	flags.StringArrayVar(&o.Stop, "stop", nil, stopUsage)
	flags.BoolVar(&o.BypassWebhooks, "bypass-webhooks", false, "exempt the Job from admission webhooks and policies while it runs")
	guardFlag{&o.Guard, new(bool), &o.NoGuard}.bind(cmd)
	flags.BoolVar(&o.AcceptOldWrites, "accept-old-writes", false, "end with CRDs that still take the old shape, which --webhook-service or --webhook-url converts")
	flags.BoolVar(&o.DeleteMoved, "delete-moved", false, "delete the originals of the objects that move to another group or kind")
	flags.BoolVar(&o.FixOwnerReferences, "fix-owner-references", false, "fail unless the owner references in --owned-resource can be mended")
	flags.StringArrayVar(&o.OwnedResources, "owned-resource", nil, "`RESOURCE.GROUP` whose owner references to mend when a version goes or a kind moves, or none; repeatable")
	flags.StringArrayVar(&o.Plurals, "plural", nil, "the resource of an emitted or a moving kind that is neither built in nor in --crd, as `KIND.GROUP=PLURAL`; repeatable")
	flags.StringVar(&o.WebhookService, "webhook-service", "", "point the CRDs' conversion at this `[NAMESPACE/]NAME[:PORT]`")
	flags.StringVar(&o.WebhookURL, "webhook-url", "", "point the CRDs' conversion at this `URL`")
	flags.StringVar(&caFile, "webhook-ca", "", "`FILE` of the CAs that the API server is to trust for that Service or URL")
	flags.BoolVar(&o.HostWebhook, "host-webhook", false, "serve the conversion from the Job's pod; if that pod dies, the kind cannot be read until the next run")
	flags.BoolVar(&o.WithoutWebhook, "without-webhook", false, "migrate across versions in place, with no webhook")
	flags.DurationVar(&o.Timeout, "timeout", 0, "give up and roll back after this long (default: 2m with --hook helm, else never)")
	flags.DurationVar(&o.Settle, "settle", 0, "time that other API servers get to take up a changed CRD (default: migrate's)")
	flags.IntVar(&o.Concurrency, "concurrency", 0, "writes in flight (default: migrate's)")
	flags.Float64Var(&o.QPS, "qps", 0, "limit on requests a second (default: migrate's)")
	usualFlags(cmd, "migration", "crd", "image", "namespace", "hook", "stop", "owned-resource")
	_ = cmd.RegisterFlagCompletionFunc("hook", cobra.FixedCompletions([]string{manifests.Helm, manifests.ArgoCD}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func newManifestsWebhookCommand() *cobra.Command {
	var (
		o       manifests.WebhookOptions
		oldCRDs []string
		files   manifestFiles
	)
	cmd := &cobra.Command{
		Use:   "webhook -m MIGRATION --crd NEW --image REF",
		Short: "Print the conversion webhook's Deployment, Service and permissions",
		Long: `Print the conversion webhook's Deployment, Service, PodDisruptionBudget, files
and permissions. It makes and renews its own certificate unless given --cert-secret.`,
		Example: `  crdshift manifests webhook -m migrations/ --crd crds/ --image "$IMAGE" -n shop | kubectl apply -f -`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			decode := crd.FromDefinitions
			if len(oldCRDs) > 0 {
				decode = crd.FromDocumentsStrict // they are printed
				if o.OldCRDs, err = files.reader.loadOld(oldCRDs, crd.FromDocuments); err != nil {
					return err
				}
			}
			return files.print(cmd, &o.Options, decode, func() (*manifests.Bundle, error) { return manifests.Webhook(o) })
		},
	}
	files.bind(cmd, &o.Options)
	flags := cmd.Flags()
	flags.BoolVar(&o.Helm, "helm", false, "write a template for a Helm chart")
	flags.BoolVar(&o.AcceptOldWrites, "accept-old-writes", false, "let it serve the old-shaped writes to expanded CRDs too")
	flags.StringArrayVar(&oldCRDs, "old-crd", nil, "with that, the CRDs of the release before, at `PATH`: also print what expand does; repeatable")
	flags.StringArrayVar(&o.ForceConflictsFor, "force-conflicts-for", nil, "field `MANAGER` whose old-shaped applies count as forced; repeatable")
	flags.Int32Var(&o.Replicas, "replicas", 2, "number of pods")
	flags.StringVar(&o.CertSecret, "cert-secret", "", "`NAME` of a TLS Secret to mount, such as one that cert-manager keeps")
	flags.BoolVar(&o.NetworkPolicy, "network-policy", false, "add a NetworkPolicy that lets it work in a namespace which denies all traffic")
	flags.BoolVar(&o.HostNetwork, "host-network", false, "serve on the node's network, at --port and the next, where the API server cannot reach pods")
	flags.BoolVar(&o.Alerts, "alerts", false, "add a ServiceMonitor and a PrometheusRule, for the Prometheus Operator")
	files.migrations.require(cmd)
	usualFlags(cmd, "migration", "crd", "image", "namespace", "name", "helm", "cert-secret")
	return cmd
}

// manifestFiles are the paths that both subcommands read.
type manifestFiles struct {
	migrations migrationFlags
	reader     crdReader
	crds       []string
}

func (f *manifestFiles) bind(cmd *cobra.Command, o *manifests.Options) {
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.crds, "crd", nil, "the CRDs that the release ships, at `PATH`; repeatable")
	flags.StringVar(&o.Image, "image", "", "`REFERENCE` of crdshift's image in your registry")
	flags.StringVar(&o.ImageValue, "image-value", "", "in a Helm template, let the chart's value with this `KEY` override --image (default: crdshift.image)")
	flags.StringArrayVar(&o.PullSecrets, "image-pull-secret", nil, "`NAME` of a Secret for that registry; repeatable")
	flags.StringVar(&o.Name, "name", "", "`NAME` of the objects (default: from the CRDs' group)")
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "`NAMESPACE` of the objects (default: the release's for Helm, else default)")
	flags.Int32Var(&o.Port, "port", 9443, "`PORT` on which the pod serves conversions; its Service has 443")
	flags.StringArrayVar(&o.Labels, "label", nil, "`KEY=VALUE` for every object and pod; repeatable")
	flags.StringArrayVar(&o.Annotations, "annotation", nil, "`KEY=VALUE` for every object and pod; repeatable")
	flags.StringArrayVar(&o.NodeSelector, "node-selector", nil, "run only on nodes with the label `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&o.Tolerations, "toleration", nil, "tolerate the taint `KEY[=VALUE][:EFFECT]`; repeatable")
	flags.StringSliceVar(&o.Requests, "requests", nil, "the container's requests, as `NAME=QUANTITY,...` (default: cpu=100m,memory=256Mi)")
	flags.StringSliceVar(&o.Limits, "limits", nil, "the container's limits, as `NAME=QUANTITY,...` (default: cpu=2,memory=1Gi for the Job)")
	// These fail only for a flag that does not exist.
	_, _ = cmd.MarkFlagRequired("crd"), cmd.MarkFlagRequired("image")
}

// print reads the files into o, and writes what build then makes.
func (f *manifestFiles) print(cmd *cobra.Command, o *manifests.Options, decode crdDecoder, build func() (*manifests.Bundle, error)) (err error) {
	if o.CRDs, err = f.reader.load(f.crds, decode); err != nil {
		return err
	}
	if o.Documents, o.Migrations, err = f.migrations.read(engine.LoadOptions{}); err != nil {
		return err
	}
	bundle, err := build()
	if err != nil {
		return err
	}
	return printBundle(cmd, bundle)
}

func printBundle(cmd *cobra.Command, bundle *manifests.Bundle) error {
	text, err := bundle.YAML()
	if err != nil {
		return err
	}
	for _, note := range bundle.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}
