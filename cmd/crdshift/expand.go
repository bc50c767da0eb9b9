package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/manifests"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type expandFlags struct {
	migrations           migrationFlags
	reader               crdReader
	oldCRDs, crds        []string
	service, url, caFile string
	helm                 bool
}

func newExpandCommand() *cobra.Command {
	var f expandFlags
	cmd := &cobra.Command{
		Use:   "expand -m MIGRATION --old-crd OLD --crd NEW",
		Short: "Print CRDs that still take the old shape, and their webhook configurations",
		Long: `Print what migrate --accept-old-writes installs, for a chart or a Git repository that
owns the CRDs: each new CRD with deprecated stubs for the old fields, and the
MutatingWebhookConfiguration that sends old-shaped writes to crdshift serve.

Apply them after migrate has rewritten the objects, and not before.`,
		Example: `  crdshift expand -m migrations/ --old-crd old-crds/ --crd crds/ --webhook-service shop/widget-webhook > deploy/crds.yaml`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.oldCRDs, "old-crd", nil, "the CRDs of the release before, at `PATH`, expanded or not; repeatable")
	flags.StringArrayVar(&f.crds, "crd", nil, "the new CRDs, at `PATH`; repeatable")
	flags.StringVar(&f.service, "webhook-service", "", "the Service `NAMESPACE/NAME[:PORT]` of crdshift serve")
	flags.StringVar(&f.url, "webhook-url", "", "the same, as a `URL`")
	flags.StringVar(&f.caFile, "webhook-ca", "", "`FILE` with its CA, unless something injects that")
	flags.BoolVar(&f.helm, "helm", false, "write a template for a Helm chart")
	cmd.MarkFlagsOneRequired("webhook-service", "webhook-url")
	f.migrations.require(cmd)
	for _, name := range []string{"old-crd", "crd"} {
		_ = cmd.MarkFlagRequired(name) // it fails only for a flag that does not exist
	}
	return cmd
}

func (f *expandFlags) run(cmd *cobra.Command) error {
	o := manifests.ExpandOptions{Helm: f.helm}
	var setErr, oldErr, newErr, clientErr error
	o.Migrations, setErr = f.migrations.load()
	o.OldCRDs, oldErr = f.reader.loadOld(f.oldCRDs, crd.FromDocuments)
	o.CRDs, newErr = f.reader.load(f.crds, crd.FromDocumentsStrict)
	o.Webhook, clientErr = f.client()
	if err := errors.Join(setErr, oldErr, newErr, clientErr); err != nil {
		return err
	}
	bundle, err := manifests.Expand(o)
	if err != nil {
		return err
	}
	return printBundle(cmd, bundle)
}

func (f *expandFlags) client() (*apiextensionsv1.WebhookClientConfig, error) {
	service, err := parseServiceReference(f.service, "")
	if err != nil {
		return nil, err
	}
	var ca []byte
	if f.caFile != "" {
		if ca, err = os.ReadFile(f.caFile); err != nil {
			return nil, fmt.Errorf("--webhook-ca: %w", err)
		}
	}
	return crd.WebhookClient(service, f.url, ca)
}
