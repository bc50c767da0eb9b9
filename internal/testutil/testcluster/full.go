package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// serviceRange is on loopback, so a test can listen on a Service's cluster IP
// and be reached there by the API server, with no kube-proxy.
const serviceRange = "127.96.0.0/16"

// StartFull starts the kube-apiserver and etcd in KUBEBUILDER_ASSETS, with RBAC.
// Each of flags is a further "--name=value" for kube-apiserver.
func StartFull(flags ...string) (*Cluster, error) {
	binDir := os.Getenv("KUBEBUILDER_ASSETS")
	if binDir == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: run `make e2e`, or set it to the output of `hack/tools.sh kube 1.34`")
	}
	return start(func(c *Cluster) (err error) {
		c.Full, c.BinDir = true, binDir
		env := &envtest.Environment{
			// Not nil, or USE_EXISTING_CLUSTER would send the tests to a real cluster.
			UseExistingCluster:       new(false),
			ControlPlaneStartTimeout: patience,
			AttachControlPlaneOutput: showLogs(),
		}
		server := env.ControlPlane.GetAPIServer()
		// envtest would delete a directory of its own making on a restart.
		server.CertDir = filepath.Join(c.dir, "apiserver")
		if err := os.Mkdir(server.CertDir, 0o700); err != nil {
			return err
		}
		configure(server)
		for _, flag := range flags {
			name, value, ok := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
			if !ok {
				return fmt.Errorf("the flag %q is not --name=value", flag)
			}
			server.Configure().Set(name, value)
		}
		c.Config, err = env.Start()
		c.onStop(func() { _ = env.Stop() })
		if err != nil {
			return fmt.Errorf("starting kube-apiserver from %s: %w", binDir, err)
		}
		c.server, c.etcdURL = server, env.ControlPlane.Etcd.URL.String()
		c.restart = func() error {
			if err := server.Stop(); err != nil {
				return err
			}
			if err := server.Start(); err != nil {
				return err
			}
			return waitReady(c.Config)
		}
		return waitReady(c.Config)
	})
}

func configure(server *envtest.APIServer) {
	server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none"). // the others refuse a loopback address
		Set("service-cluster-ip-range", serviceRange).
		Set("etcd-prefix", etcdPrefix).
		Set("shutdown-watch-termination-grace-period", "200ms").
		Set("shutdown-send-retry-after", "true") // or idle connections hold up the exit
}

func waitReady(config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
}
