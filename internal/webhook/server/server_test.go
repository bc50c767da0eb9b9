package server_test

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/internal/webhook/certs"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const (
	files  = "../../../testdata/across-versions"
	review = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","request":{"uid":"u","desiredAPIVersion":"example.com/v2",` +
		`"objects":[{"apiVersion":"example.com/v1","kind":"Widget","spec":{"size":1,"legacy":"x"}}]}}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// process is a running `crdshift serve`, with no cluster configured.
type process struct {
	*testing.T
	cmd          *exec.Cmd
	address, dir string
	pair         *certs.Pair
	log          bytes.Buffer
}

func serve(t *testing.T, flags ...string) *process {
	p := &process{T: t, address: fmt.Sprintf("127.0.0.1:%d", testcluster.FreePort(t)), dir: t.TempDir()}
	p.writeCertificate()
	p.cmd = exec.Command(testcluster.Binary(t), append([]string{"serve", "-m", files, "--crd", files, "--listen", p.address, "--cert-dir", p.dir}, flags...)...)
	p.cmd.Env, p.cmd.Stderr = []string{}, &p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = p.cmd.Process.Kill(), p.cmd.Wait()
		if t.Failed() {
			t.Log(&p.log)
		}
	})
	p.waitFor("/readyz", http.StatusOK)
	return p
}

func (p *process) writeCertificate() {
	p.pair = must(certs.Issue([]string{"127.0.0.1"}, time.Now(), time.Hour))
	for name, data := range map[string][]byte{"tls.crt": p.pair.Cert, "tls.key": p.pair.Key} {
		if err := os.WriteFile(filepath.Join(p.dir, name), data, 0o600); err != nil {
			p.Fatal(err)
		}
	}
}

func (p *process) tls(own ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.pair.CA)
	return &tls.Config{RootCAs: roots, Certificates: own}
}

// request posts a body, or with none gets, on a new connection.
func request(config *tls.Config, url, body string) (int, string, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	reply, err := client.Do(must(http.NewRequest(method, url, strings.NewReader(body))))
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}

func (p *process) url(path string) string { return "https://" + p.address + path }

func (p *process) waitFor(path string, want int) {
	p.Helper()
	testcluster.Eventually(p, func() error {
		status, _, err := request(p.tls(), p.url(path), "")
		if err == nil && status != want {
			return fmt.Errorf("%s: status %d, want %d", path, status, want)
		}
		return err
	})
}

func TestAnAPIServerConvertsThroughServe(t *testing.T) {
	p, c := serve(t), testcluster.Shared(t)
	widgets := must(crd.Load(files))[0]
	widgets.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new(p.url("/convert")), CABundle: p.pair.CA},
	}}
	c.InstallCRD(t, widgets)
	at := func(version string) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(c.Config).Resource(schema.GroupVersionResource{Group: "example.com", Version: version, Resource: "widgets"}).Namespace("default")
	}
	specs := map[string]string{"v1": `{"size":3}`, "v2": `{"scale":{"replicas":3}}`}
	for written, read := range map[string]string{"v1": "v2", "v2": "v1"} {
		var o unstructured.Unstructured
		if err := o.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":"example.com/%s","kind":"Widget","metadata":{"name":%[1]q},"spec":%s}`, written, specs[written])); err != nil {
			t.Fatal(err)
		}
		must(at(written).Create(t.Context(), &o, metav1.CreateOptions{}))
		if got := must(json.Marshal(must(at(read).Get(t.Context(), written, metav1.GetOptions{})).Object["spec"])); string(got) != specs[read] {
			t.Errorf("written at %s, it reads %s at %s", written, got, read)
		}
	}
}

func TestChangedCertificateFilesArePickedUp(t *testing.T) {
	p := serve(t)
	old := p.tls()
	p.writeCertificate()
	p.waitFor("/healthz", http.StatusOK)
	if _, _, err := request(old, p.url("/healthz"), ""); err == nil {
		t.Error("the old CA still verifies it")
	}
}

func TestAReviewUnderWayOutlivesSIGTERM(t *testing.T) {
	p := serve(t, "--shutdown-delay=2s")
	conn := must(tls.Dial("tcp", p.address, p.tls()))
	defer conn.Close()
	fmt.Fprintf(conn, "POST /convert HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", len(review), review[:10])
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.waitFor("/readyz", http.StatusServiceUnavailable)
	if status, _, err := request(p.tls(), p.url("/convert"), review); status != http.StatusOK {
		t.Errorf("a new review during the delay: status %d, %v", status, err)
	}
	testcluster.Eventually(t, func() error {
		if _, _, err := request(p.tls(), p.url("/healthz"), ""); err == nil {
			return errors.New("it still listens")
		}
		return nil
	})

	fmt.Fprint(conn, review[10:])
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body := must(io.ReadAll(reply.Body)); !bytes.Contains(body, []byte(`"replicas":1`)) {
		t.Errorf("the review under way got %s", body)
	}
	if err := p.cmd.Wait(); err != nil {
		t.Error(err)
	}
	for line := range bytes.Lines(p.log.Bytes()) {
		if !json.Valid(line) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

func TestOnlyConversionNeedsAClientCertificate(t *testing.T) {
	trusted, caFile := clientCertificate(t)
	stranger, _ := clientCertificate(t)
	p := serve(t, "--client-ca", caFile) // which has probed it with none
	if status, _, err := request(p.tls(trusted), p.url("/convert"), review); status != http.StatusOK {
		t.Errorf("with a trusted certificate: status %d, %v", status, err)
	}
	if status, _, err := request(p.tls(), p.url("/convert"), review); status != http.StatusUnauthorized {
		t.Errorf("with none: status %d, %v", status, err)
	}
	if status, _, _ := request(p.tls(stranger), p.url("/convert"), review); status == http.StatusOK {
		t.Error("a stranger's certificate was accepted")
	}
}

// clientCertificate is self-signed, so its file serves as the CA.
func clientCertificate(t *testing.T) (tls.Certificate, string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca := must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: "kube-apiserver"}, key))
	file := filepath.Join(t.TempDir(), "ca.crt")
	if err := certutil.WriteCert(file, must(certutil.EncodeCertificates(ca))); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{ca.Raw}, PrivateKey: key}, file
}

func TestMetrics(t *testing.T) {
	plain := fmt.Sprintf("127.0.0.1:%d", testcluster.FreePort(t))
	p := serve(t, "--metrics-listen", plain)
	for _, body := range []string{
		review, review, "nonsense",
		strings.Replace(review, `"x"`, `"`+strings.Repeat("x", 256<<10)+`"`, 1),
		strings.Replace(review, `"spec"`, `"metadata":{"annotations":{"crdshift.dev/stash":"damaged"}},"spec"`, 1),
	} {
		if _, _, err := request(p.tls(), p.url("/convert"), body); err != nil {
			t.Fatal(err)
		}
	}
	for _, url := range []string{p.url("/metrics"), "http://" + plain + "/metrics"} {
		testcluster.Eventually(t, func() error {
			_, text, err := request(p.tls(), url, "")
			for _, want := range []string{
				`crdshift_conversions_total{group="example.com",kind="Widget",version="v2"} 3`,
				`crdshift_review_failures_total{reason="conversion"} 1`,
				`crdshift_review_failures_total{reason="malformed"} 1`,
				`crdshift_review_duration_seconds_count 5`,
				`crdshift_stash_bytes_count 3`,
				`crdshift_stashes_ignored_total 1`,
				fmt.Sprint("crdshift_certificate_expiry_timestamp_seconds ", float64(p.pair.TLS().Leaf.NotAfter.Unix())),
			} {
				if !strings.Contains(text, want+"\n") {
					err = errors.Join(err, fmt.Errorf("%s lacks %s", url, want))
				}
			}
			return err
		})
	}
}

func TestWhatKeepsItFromStarting(t *testing.T) {
	p := serve(t)
	for want, flags := range map[string][]string{
		"address already in use":   {"--cert-dir", p.dir, "--listen", p.address},
		"write HOST:PORT":          {"--cert-dir", p.dir, "--listen", "9443"},
		"tls.crt: no such file":    {"--cert-dir", t.TempDir()},
		"no cluster is configured": {},
	} {
		cmd := exec.CommandContext(t.Context(), testcluster.Binary(t), append([]string{"serve", "-m", files}, flags...)...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !bytes.Contains(out, []byte(want)) {
			t.Errorf("%v: exit %d, want 2 and %q:\n%s", flags, cmd.ProcessState.ExitCode(), want, out)
		}
	}
}
