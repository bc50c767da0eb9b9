// Package server is the process around the conversion webhook: TLS, probes,
// metrics and a drain on shutdown.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Certificate gives the serving certificate, and keeps it current from Start on.
type Certificate interface {
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Start(ctx context.Context) error
}

// Options configure Run.
type Options struct {
	// Handler is the conversion webhook, and Admission the mutating one.
	Handler, Admission http.Handler
	Certificate        Certificate
	// Listen is the host:port for TLS. MetricsListen, if set, serves the metrics in plain HTTP too.
	Listen, MetricsListen string
	// ClientCA, if set, is a file of the CAs whose clients may ask for conversions.
	ClientCA string
	// ShutdownDelay is how long it goes on serving once the context has ended,
	// while the news that the pod is going reaches the API servers.
	ShutdownDelay time.Duration
	Log           logr.Logger
}

// SplitAddress reads the host:port of a listener.
func SplitAddress(address string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(address)
	if port, _ = strconv.Atoi(text); err != nil || port < 1 || port > 65535 {
		return "", 0, fmt.Errorf("%q is not an address to listen on: write HOST:PORT, such as 127.0.0.1:9443", address)
	}
	return host, port, nil
}

// Run serves until ctx ends, and then until the requests under way are answered.
func Run(ctx context.Context, o Options) error {
	var draining atomic.Bool
	exposition := promhttp.HandlerFor(prometheus.Gatherers{metrics.Registry, expiry(o.Certificate)}, promhttp.HandlerOpts{})
	server, err := newWebhookServer(o, &draining)
	if err != nil {
		return err
	}
	server.WebhookMux().Handle("/metrics", exposition)

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, serving := errgroup.WithContext(serving)
	group.Go(func() error { return o.Certificate.Start(serving) })
	group.Go(func() error { return server.Start(serving) })
	if o.MetricsListen != "" {
		group.Go(func() error { return serveMetrics(serving, o.MetricsListen, exposition) })
	}
	select {
	case <-serving.Done():
	case <-ctx.Done():
		draining.Store(true)
		o.Log.Info("Draining", "delay", o.ShutdownDelay.String())
		time.Sleep(o.ShutdownDelay)
		stop()
	}
	return group.Wait()
}

func newWebhookServer(o Options, draining *atomic.Bool) (ctrlwebhook.Server, error) {
	host, port, err := SplitAddress(o.Listen)
	if err != nil {
		return nil, err
	}
	tlsOptions := []func(*tls.Config){func(c *tls.Config) {
		c.GetCertificate = o.Certificate.GetCertificate
		// It is what API servers speak to a Service, and HTTP/2 would be slower on large bodies.
		c.NextProtos = []string{"http/1.1"}
	}}
	if o.ClientCA != "" {
		pool, err := certutil.NewPool(o.ClientCA)
		if err != nil {
			return nil, fmt.Errorf("reading the client CA: %w", err)
		}
		// The kubelet's probes have no certificate, so only a review insists on one.
		tlsOptions = append(tlsOptions, func(c *tls.Config) { c.ClientCAs, c.ClientAuth = pool, tls.VerifyClientCertIfGiven })
	}
	server := ctrlwebhook.NewServer(ctrlwebhook.Options{Host: host, Port: port, TLSOpts: tlsOptions})
	register := func(path string, handler http.Handler) {
		server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if draining.Load() {
				// The API server's next request then dials another replica.
				w.Header().Set("Connection", "close")
			}
			if o.ClientCA != "" && len(r.TLS.VerifiedChains) == 0 {
				http.Error(w, "a client certificate is required", http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
	}
	register(webhook.Path, o.Handler)
	register(webhook.Path+marks.IncludesPath, o.Handler)
	register(webhook.AdmissionPath, o.Admission)
	register(webhook.AdmissionPath+"/", o.Admission)
	server.WebhookMux().HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	server.WebhookMux().HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if draining.Load() {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return server, nil
}

func expiry(certificate Certificate) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "crdshift_certificate_expiry_timestamp_seconds", Help: "When the serving certificate expires, in Unix time.",
	}, func() float64 {
		current, err := certificate.GetCertificate(nil)
		if err != nil || current.Leaf == nil {
			return 0
		}
		return float64(current.Leaf.NotAfter.Unix())
	}))
	return registry
}

func serveMetrics(ctx context.Context, address string, exposition http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("/metrics", exposition)
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving metrics: %w", err)
	}
	return nil
}
