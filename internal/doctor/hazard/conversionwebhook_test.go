package hazard

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// selfSigned returns a certificate for host, and a bundle that trusts it.
func selfSigned(t *testing.T, host string, lifetime time.Duration) (tls.Certificate, []byte) {
	bundle, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(bundle, key)
	if err != nil {
		t.Fatal(err)
	}
	return pair, bundle
}

// listen serves a certificate for host on a loopback IP, and returns the port and the bundle.
func listen(t *testing.T, ip, host string) (int32, []byte) {
	pair, bundle := selfSigned(t, host, 24*time.Hour)
	listener, err := net.Listen("tcp", ip+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{
		Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{pair}},
		Config: &http.Server{Handler: http.NotFoundHandler(), ErrorLog: log.New(io.Discard, "", 0)},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return int32(listener.Addr().(*net.TCPAddr).Port), bundle
}

// try checks a verdict: "good", or "failure" or "unchecked" and then a part of its text.
func try(t *testing.T, c *Cluster, client apiextensionsv1.WebhookClientConfig, verdict, text string) {
	t.Helper()
	got := "good"
	if failure, unchecked := c.TryConversionWebhook(t.Context(), &client); failure != nil {
		got = "failure: " + failure.Cause
	} else if unchecked != nil {
		got = "unchecked: " + unchecked.Error()
	}
	if !strings.HasPrefix(got, verdict) || !strings.Contains(got, text) {
		t.Errorf("got %s; want %s with %q", got, verdict, text)
	}
}

func TestAWebhookAtAURL(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	at := func(port int32, bundle []byte) apiextensionsv1.WebhookClientConfig {
		return apiextensionsv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://127.0.0.1:%d/convert", port)), CABundle: bundle}
	}
	port, bundle := listen(t, "127.0.0.1", "127.0.0.1")
	_, other := selfSigned(t, "other", 24*time.Hour)
	_, expired := selfSigned(t, "other", time.Minute) // it starts an hour ago
	closed := int32(testcluster.FreePort(t))
	try(t, c, at(port, bundle), "good", "")
	try(t, c, at(port, other), "failure", "did not sign")
	try(t, c, at(port, expired), "failure", "no certificate in its caBundle is valid now")
	try(t, c, at(port, nil), "unchecked", "")
	try(t, c, at(closed, bundle), "failure", "refuses the connection")

	c.host = "api.example.com" // only compared, never dialled
	try(t, c, at(closed, bundle), "unchecked", "the API server's own machine")
}

func TestAWebhookBehindAService(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	at := func(port int32, bundle []byte) apiextensionsv1.WebhookClientConfig {
		return apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "default", Name: "hook", Port: &port}, CABundle: bundle}
	}
	if !testcluster.Shared(t).Full {
		try(t, c, at(443, nil), "unchecked", "") // a server with no Services cannot tell
		return
	}
	try(t, c, at(443, nil), "failure", "Service default/hook does not exist")

	const ip = "127.96.0.80"
	port, bundle := listen(t, ip, "hook.default.svc")
	strangersPort, strangers := listen(t, ip, "stranger")
	closed := int32(testcluster.FreePort(t))
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "hook"}, Spec: corev1.ServiceSpec{
		ClusterIP: ip, Selector: map[string]string{"app": "hook"},
		Ports: []corev1.ServicePort{{Name: "a", Port: port}, {Name: "b", Port: strangersPort}, {Name: "c", Port: closed}},
	}}
	if _, err := c.Client.CoreV1().Services("default").Create(t.Context(), service, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	try(t, c, at(port, bundle), "good", "")
	try(t, c, at(port, strangers), "failure", "did not sign")
	try(t, c, at(strangersPort, bundle), "unchecked", "")
	try(t, c, at(port, nil), "unchecked", "no CA yet")
	try(t, c, at(closed, bundle), "unchecked", "no ready endpoint (no pod matches its selector app=hook)")

	if failure, err := c.MissingService(t.Context(), at(closed, nil).Service); failure != nil || err != nil {
		t.Errorf("a Service with no endpoint is not missing: %v, %v", failure, err)
	}
	failure, _ := c.MissingService(t.Context(), &apiextensionsv1.ServiceReference{Namespace: "default", Name: "hook"})
	if failure == nil || !failure.Blocks || !strings.Contains(failure.Cause, "has no port 443") {
		t.Errorf("with no port given: %+v", failure)
	}
}
