package hazard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const handshakeTimeout = 3 * time.Second

// MissingService fails a conversion webhook whose Service does not exist or lacks the port.
// It does not look at endpoints.
func (c *Cluster) MissingService(ctx context.Context, service *apiextensionsv1.ServiceReference) (failure *Hazard, unchecked error) {
	if service == nil {
		return nil, nil
	}
	_, fault, err := c.service(ctx, ConversionCall(&apiextensionsv1.WebhookClientConfig{Service: service}))
	return conversionFailure(fault), err
}

// TryConversionWebhook judges a webhook that no CRD calls yet. This process may not reach what
// the API server does, so it gives a failure only where that is certain. Both results are nil
// after a good TLS handshake.
func (c *Cluster) TryConversionWebhook(ctx context.Context, client *apiextensionsv1.WebhookClientConfig) (failure *Hazard, unchecked error) {
	call := ConversionCall(client)
	var fault *Fault
	switch {
	case expired(call.CABundle):
		fault = &Fault{Cause: badBundle(call, time.Now()), Advice: injectorAdvice}
	case client.Service != nil:
		fault, unchecked = c.tryService(ctx, call)
	case client.URL != nil:
		fault, unchecked = c.tryURL(ctx, *client.URL, call.CABundle)
	default:
		unchecked = errors.New("it has neither a Service nor a URL")
	}
	if unchecked != nil {
		return nil, unchecked
	}
	return conversionFailure(fault), nil
}

func conversionFailure(f *Fault) *Hazard {
	if f == nil {
		return nil
	}
	h := Hazard{Code: ConversionFailing, Blocks: true, Cause: "the conversion webhook cannot be called: " + f.summary(), Evidence: f.Evidence}
	return new(h.withCure(f.Advice, f.Command))
}

func (f *Fault) summary() string {
	if len(f.Evidence) == 0 {
		return f.Cause
	}
	return f.Cause + " (" + firstFew(f.Evidence) + ")"
}

func expired(bundle []byte) bool {
	all := certificates(bundle)
	return len(all) > 0 && !slices.ContainsFunc(all, func(ca *x509.Certificate) bool { return time.Now().Before(ca.NotAfter) })
}

func (c *Cluster) tryService(ctx context.Context, call Call) (*Fault, error) {
	service, fault, err := c.service(ctx, call)
	if service == nil {
		return fault, err
	}
	host := call.Service.Name + "." + call.Service.Namespace + ".svc"
	switch {
	case len(certificates(call.CABundle)) == 0:
		err = errors.New("it has no CA yet, which an injector may add once a CRD calls it")
	case net.ParseIP(service.Spec.ClusterIP) == nil:
		err = fmt.Errorf("its Service %s has no cluster IP", call.Service)
	default:
		err = handshake(ctx, net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(call.Port))), host, call.CABundle)
	}
	if err == nil {
		return nil, nil
	}
	// From outside the cluster, that IP may be someone else's.
	if leaf := unsigned(err, call.CABundle); leaf != nil && leaf.VerifyHostname(host) == nil {
		return wrongCA("Service "+call.Service.String(), leaf), nil
	}
	if down, _ := c.diagnoseEndpoints(ctx, service, call.Port); down != nil { // it only adds detail
		err = fmt.Errorf("%w; %s", err, down.summary())
	}
	return nil, err
}

func (c *Cluster) tryURL(ctx context.Context, address string, bundle []byte) (*Fault, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	host, port := target.Hostname(), target.Port()
	if isLoopback(host) && !isLoopback(c.host) {
		return nil, fmt.Errorf("%s is on the API server's own machine", address)
	}
	if port == "" {
		port = strconv.Itoa(defaultPort)
	}
	err = handshake(ctx, net.JoinHostPort(host, port), host, bundle)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return &Fault{Cause: address + " refuses the connection", Advice: "Start the webhook, or correct its URL."}, nil
	}
	if leaf := unsigned(err, bundle); leaf != nil {
		return wrongCA(address, leaf), nil
	}
	return nil, err
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func wrongCA(where string, leaf *x509.Certificate) *Fault {
	return &Fault{
		Cause:  fmt.Sprintf("%s shows a certificate from %q, which the caBundle did not sign", where, leaf.Issuer),
		Advice: "Put the CA that signed the webhook's certificate in caBundle, or leave caBundle out for an injector to fill in.",
	}
}

// handshake verifies as the API server does: with no CA in bundle, by the system's.
func handshake(ctx context.Context, address, host string, bundle []byte) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{ServerName: host, RootCAs: pool(certificates(bundle))}}
	connection, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("a TLS handshake with %s from here: %w", address, err)
	}
	_ = connection.Close() // nothing was written
	return nil
}

// unsigned returns the certificate of a failed handshake if bundle has CAs and none of them signed it.
func unsigned(handshakeErr error, bundle []byte) *x509.Certificate {
	failed, ok := errors.AsType[*tls.CertificateVerificationError](handshakeErr)
	roots := pool(certificates(bundle))
	if !ok || roots == nil {
		return nil
	}
	chain := failed.UnverifiedCertificates
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: pool(chain[1:])})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return chain[0]
	}
	return nil
}

func pool(all []*x509.Certificate) *x509.CertPool {
	if len(all) == 0 {
		return nil
	}
	p := x509.NewCertPool()
	for _, certificate := range all {
		p.AddCert(certificate)
	}
	return p
}
