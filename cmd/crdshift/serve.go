package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/webhook/certs"
	"github.com/crdshift/crdshift/internal/webhook/server"
)

type serveFlags struct {
	migrations           migrationFlags
	reader               crdReader
	crds                 []string
	forcing              []string
	cluster              clusterFlags
	server               server.Options
	certDir, service     string
	certLifetime         time.Duration
	timeout              time.Duration
	maxBody, maxInFlight resource.QuantityValue
}

func newServeCommand() *cobra.Command {
	f := &serveFlags{
		maxBody:     resource.QuantityValue{Quantity: resource.MustParse("2Gi")},
		maxInFlight: resource.QuantityValue{Quantity: resource.MustParse("256Mi")},
	}
	cmd := &cobra.Command{
		Use:   "serve -m MIGRATION",
		Short: "Run the webhook: conversions, and writes in an old shape",
		Long: `Run the webhook, over TLS: POST /convert and /admit, /healthz, /readyz, /metrics.
/convert goes between versions. /admit converts old-shaped writes to an expanded CRD.

With --cert-dir it needs no cluster, and picks up changed files while it runs.
Without, it keeps a certificate in the Secret SERVICE-tls, renews it, and
injects the CA into the CRDs and webhook configurations that call it.
Logs are JSON lines on stderr.`,
		Example: `  crdshift serve -m migrations/ --crd crds/ --cert-dir certs/
  crdshift serve -m migrations/ --crd crds/ --listen :9443 --service shop/widget-conversion`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), cmd.ErrOrStderr()) },
	}
	f.migrations.bind(cmd)
	f.reader.bind(cmd)
	f.cluster.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.crds, "crd", nil, "the CRDs at `PATH`, so that the stash knows list keys and restores only valid values; repeatable")
	flags.StringVar(&f.server.Listen, "listen", "127.0.0.1:9443", "`ADDRESS` to serve TLS on")
	flags.StringVar(&f.server.MetricsListen, "metrics-listen", "", "`ADDRESS` to serve /metrics on in plain HTTP as well")
	flags.StringVar(&f.certDir, "cert-dir", "", "`DIRECTORY` with tls.crt and tls.key")
	flags.StringVar(&f.service, "service", "", "the Service that CRDs call, as `[NAMESPACE/]NAME` (default: crdshift-webhook, or a URL with the --listen address)")
	flags.DurationVar(&f.certLifetime, "cert-lifetime", 365*24*time.Hour, "how long its own certificates are valid; they are renewed halfway")
	flags.StringVar(&f.server.ClientCA, "client-ca", "", "`FILE` of CAs; /convert and /admit then need a client certificate that one of them signed")
	flags.DurationVar(&f.server.ShutdownDelay, "shutdown-delay", 0, "how long to go on accepting connections after SIGTERM")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "limit on the time for one review")
	flags.StringArrayVar(&f.forcing, "force-conflicts-for", nil, "field `MANAGER` whose old-shaped applies count as forced, as those of Argo CD and Flux do; repeatable")
	flags.Var(&f.maxBody, "max-body", "limit on the size of one review")
	flags.Var(&f.maxInFlight, "max-in-flight", "limit on the sum of the large reviews in memory; others wait")
	for _, own := range []string{"service", "cert-lifetime"} {
		cmd.MarkFlagsMutuallyExclusive("cert-dir", own)
	}
	f.migrations.require(cmd)
	usualFlags(cmd, "migration", "crd", "listen", "cert-dir", "service")
	return cmd
}

func (f *serveFlags) run(ctx context.Context, stderr io.Writer) error {
	if _, _, err := server.SplitAddress(f.server.Listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	set, err := f.migrations.load()
	if err != nil {
		return err
	}
	crds, err := f.reader.load(f.crds, contracted)
	if err != nil {
		return err
	}
	f.server.Log = logAsJSON(stderr)
	handler, err := webhook.NewHandler((*conversion.Converter)(set), webhook.Options{
		CRDs: crds, MaxBodyBytes: f.maxBody.Value(), MaxInFlightBytes: f.maxInFlight.Value(), Timeout: f.timeout, Logger: f.server.Log,
		ForceConflictsFor: f.forcing,
	})
	if err != nil {
		return err
	}
	f.server.Handler, f.server.Admission = handler, handler.Admission()
	if f.certDir != "" {
		if f.server.Certificate, err = certwatcher.New(filepath.Join(f.certDir, "tls.crt"), filepath.Join(f.certDir, "tls.key")); err != nil {
			return fmt.Errorf("--cert-dir %s: %w", f.certDir, err)
		}
	} else if f.server.Certificate, err = f.keepCertificate(ctx, set, crds); err != nil {
		return fmt.Errorf("keeping a certificate in the cluster, as there is no --cert-dir: %w", err)
	}
	// The collector's headroom is in proportion to a large review, and cheap to
	// give up: the body has no pointers to scan.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	return server.Run(ctx, f.server)
}

func (f *serveFlags) keepCertificate(ctx context.Context, set *engine.Set, crds []*apiextensionsv1.CustomResourceDefinition) (*certs.Keeper, error) {
	if f.certLifetime < certs.MinLifetime {
		return nil, errors.New("--cert-lifetime has to be at least " + certs.MinLifetime.String())
	}
	config, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	o := certs.Options{
		Service:  types.NamespacedName{Namespace: f.cluster.namespace(), Name: "crdshift-webhook"},
		Lifetime: f.certLifetime, Log: f.server.Log,
	}
	if f.service != "" {
		if o.Service, err = parseNamespacedName("--service", f.service, f.cluster.namespace()); err != nil {
			return nil, err
		}
	} else if host, _, _ := server.SplitAddress(f.server.Listen); host != "" && !net.ParseIP(host).IsUnspecified() {
		o.Address = f.server.Listen
	}
	o.Kinds, o.CRDs = certs.Converted(set, crds)
	o.Configurations = certs.Selectors(certs.Admitted(set, crds))
	keeper, err := certs.NewKeeper(config, o)
	if err != nil {
		return nil, err
	}
	return keeper, keeper.Sync(ctx)
}

// logAsJSON returns a logger, and sends the libraries' logs the same way.
func logAsJSON(w io.Writer) logr.Logger {
	handler := slog.NewJSONHandler(w, nil)
	logger := logr.FromSlogHandler(handler)
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
	// net/http reports failed handshakes here.
	log.SetFlags(0)
	log.SetOutput(slog.NewLogLogger(handler, slog.LevelWarn).Writer())
	return logger
}
