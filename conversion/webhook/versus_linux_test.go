package webhook_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// BenchmarkVersusBodySize sends 50,000 objects to a real `crdshift serve`.
// Target: its peak resident memory is under 3 times the body.
func BenchmarkVersusBodySize(b *testing.B) {
	const distinct, repeats = 500, 100
	objects := tenSteps.objects(b, distinct)
	typed := convertedObjects(b, direct(typedHandler())(versusReview(objects)), distinct)
	review := versusReview(slices.Repeat(objects, repeats))

	send, pid := startServe(b, tenSteps)
	for b.Loop() {
		ours := convertedObjects(b, send(review), distinct*repeats)
		tenSteps.checkSame(b, ours, typed)
		for i := range ours {
			if !bytes.Equal(ours[i], ours[i%distinct]) {
				b.Fatalf("objects %d and %d were the same, and now differ", i, i%distinct)
			}
		}
	}
	peak := peakResident(b, pid)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(review))/1e6, "body-MB")
	b.ReportMetric(peak/1e6, "peak-MB")
	b.ReportMetric(peak/float64(len(review)), "peak/body")
}

func startServe(b *testing.B, job versusJob) (send exchange, pid int) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		b.Fatal(err)
	}
	dir := b.TempDir()
	for name, data := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "migration.yaml": job.migration()} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	address := fmt.Sprintf("127.0.0.1:%d", testcluster.FreePort(b))
	serve := exec.CommandContext(b.Context(), testcluster.Binary(b), "serve", "-m", filepath.Join(dir, "migration.yaml"), "--cert-dir", dir, "--listen", address)
	if err := serve.Start(); err != nil {
		b.Fatal(err)
	}
	// The context has killed it by now, which is the error that Wait returns.
	b.Cleanup(func() { _ = serve.Wait() })

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	testcluster.Eventually(b, func() error {
		response, err := client.Get("https://" + address + "/healthz")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return viaClient(b, client, "https://"+address), serve.Process.Pid
}

// peakResident returns the most memory that a process has had, in bytes.
func peakResident(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Fatal(err)
	}
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kibibytes float64
	if _, err := fmt.Sscan(string(line), &kibibytes); err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024
}
