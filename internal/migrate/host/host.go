// Package host serves the conversion webhook from a run's own process, with a certificate
// that is made for that process and is never stored.
package host

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/webhook/certs"
)

// lifetime is that of the certificate. A run may be slow, and its key ends with it anyway.
const lifetime = 365 * 24 * time.Hour

// Address says where the webhook listens, and how the API server gets there.
type Address struct {
	Listen string
	Client apiextensionsv1.WebhookClientConfig
}

// Host is the webhook of one run. A nil Host is that of a run which hosts none.
type Host struct {
	listen     string
	conversion *apiextensionsv1.CustomResourceConversion
	server     *http.Server
	converter  atomic.Pointer[Converter]

	mu       sync.Mutex
	listener net.Listener
}

// New returns a Host that does not listen yet, or nil if address is.
func New(address *Address) (*Host, error) {
	if address == nil {
		return nil, nil
	}
	client := address.Client.DeepCopy()
	name, err := markAsHosted(client)
	if err != nil {
		return nil, err
	}
	pair, err := certs.Issue([]string{name}, time.Now(), lifetime)
	if err != nil {
		return nil, err
	}
	client.CABundle = pair.CA
	h := &Host{listen: address.Listen, conversion: bridge.WebhookConversion(client)}
	h.server = &http.Server{
		Handler: http.HandlerFunc(h.review), ReadTimeout: time.Minute, WriteTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{*pair.TLS()}, MinVersion: tls.VersionTLS12},
	}
	h.converter.Store(&Converter{})
	return h, nil
}

// markAsHosted gives a webhook the path that tells it from a lasting one, and returns the
// name that the API server will look for in its certificate.
func markAsHosted(client *apiextensionsv1.WebhookClientConfig) (name string, _ error) {
	if service := client.Service; service != nil {
		service.Path = new(marks.HostedPath)
		return service.Name + "." + service.Namespace + ".svc", nil
	}
	address, err := url.Parse(*client.URL)
	if err != nil {
		return "", err
	}
	client.URL = new(strings.TrimSuffix(*client.URL, "/") + marks.HostedPath)
	return address.Hostname(), nil
}

// Conversion returns what points a CRD at the Host, or nil.
func (h *Host) Conversion() *apiextensionsv1.CustomResourceConversion {
	if h == nil {
		return nil
	}
	return h.conversion
}

// Serves reports whether a CRD calls this very Host.
func (h *Host) Serves(c *apiextensionsv1.CustomResourceDefinition) bool {
	return h != nil && bytes.Equal(bridge.CABundle(c.Spec), h.conversion.Webhook.ClientConfig.CABundle)
}

// Use sets how objects are converted from now on.
func (h *Host) Use(converter Converter) { h.converter.Store(&converter) }

// Listen starts to serve, unless the Host does already.
func (h *Host) Listen() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener != nil {
		return nil
	}
	if h.listener, err = net.Listen("tcp", h.listen); err != nil {
		return err
	}
	go func() { _ = h.server.ServeTLS(h.listener, "", "") }() // if that ends, the run's own requests fail
	return nil
}

// Close ends the webhook, and frees its address.
func (h *Host) Close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener != nil {
		_ = errors.Join(h.server.Close(), h.listener.Close()) // the second is closed already, once it is served
	}
}
