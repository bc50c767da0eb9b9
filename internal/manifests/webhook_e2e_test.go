//go:build e2e

package manifests_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// replica is a running pod of the webhook, with a loopback address of its own.
type replica struct {
	address string
	stop    func()
}

func (n *node) startReplica(name string) replica {
	n.Helper()
	deployment := must(n.kube.AppsV1().Deployments(n.namespace).Get(n.Context(), name, metav1.GetOptions{}))
	ctx, cancel := context.WithCancel(n.Context())
	ip := podIP()
	cmd := must(n.container(ctx, deployment.Spec.Template, n.TempDir(), ip))
	// A year and ten seconds, shortened.
	cmd.Args = append(cmd.Args, "--cert-lifetime=64s", "--shutdown-delay=1s")
	var log strings.Builder
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		n.Fatal(err)
	}
	r := replica{address: ip + ":9443", stop: sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait()
		if n.Log(&log); !cmd.ProcessState.Success() || strings.Contains(log.String(), `"ERROR"`) {
			n.Errorf("a replica logged an error or ended badly: %v", cmd.ProcessState)
		}
	})}
	n.Cleanup(r.stop)
	testcluster.Eventually(n, func() error { _, err := r.serial(); return err })
	return r
}

// serial identifies the certificate that it serves. Trust is the API server's to judge.
func (r replica) serial() (string, error) {
	conn, err := tls.Dial("tcp", r.address, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].SerialNumber.String(), nil
}

func TestReadsSeeNoErrorAcrossARenewalAndARollout(t *testing.T) {
	n := newNode(t, "webhook")
	n.copy("../../testdata/across-versions")
	n.sh(`awk '/^  - name: v2/ {exit} {print}' crd.yaml | kubectl apply -f -
		timeout 120 sh -c "until kubectl wait --for condition=Established crd/widgets.$NS.example.com; do sleep 1; done"
		echo '{"apiVersion":"webhook.example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"size":3}}' | kubectl create --validate=false -n $NS -f -
		crdshift manifests webhook -m migration.yaml --crd crd.yaml --image $IMAGE -n $NS --name hook | kubectl apply -f -`)
	n.want("kubectl get -n $NS deployment hook -o jsonpath={.spec.replicas}", "2")
	var backends atomic.Pointer[[]replica]
	port := must(n.proxy(t.Context(), "hook", &backends))
	first := []replica{n.startReplica("hook"), n.startReplica("hook")}
	backends.Store(&first)

	n.sh(fmt.Sprintf("crdshift migrate -m migration.yaml --crd crd.yaml -n $NS --settle 100ms --webhook-service $NS/hook:%d", port))

	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	read := func() {
		body, err := n.kube.Discovery().RESTClient().Get().AbsPath("/apis/webhook.example.com/v2/namespaces/webhook/widgets/a").DoRaw(ctx)
		if ctx.Err() == nil && (err != nil || !strings.Contains(string(body), `"scale":{"replicas":3}`)) {
			t.Errorf("reading at v2: %v: %s", err, body)
			stop()
		}
	}
	for range 2 {
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				read()
			}
		})
	}
	// This brings the renewal forward, so that a slow machine cannot run into the expiry.
	original := must(first[0].serial())
	n.sh(`kubectl patch -n $NS secret hook-tls --type=merge -p '{"data":null}'`)
	testcluster.Eventually(t, func() error {
		if must(first[0].serial()) == original || must(first[1].serial()) == original {
			return errors.New("the first certificate is still served")
		}
		return nil
	})

	// A rollout ends the API server's connections, so it has to verify the new certificate.
	backends.Store(&[]replica{n.startReplica("hook")})
	for _, r := range first {
		r.stop()
	}
	read()
}
