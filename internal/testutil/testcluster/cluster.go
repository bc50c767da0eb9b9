// Package testcluster starts real API servers on loopback, for tests,
// benchmarks and the demo.
//
// The embedded server needs only Go, and serves CRDs and their objects. The
// full one is kube-apiserver from KUBEBUILDER_ASSETS, with RBAC and admission
// but no kubelet, and no controllers but the garbage collector, if asked for. Set
// CRDSHIFT_TEST_LOGS=1 to see their logs.
package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	etcdPrefix = "/registry"
	// patience bounds every wait. It is long because CI machines are shared.
	patience = 2 * time.Minute
)

// Cluster is a running API server and its etcd.
type Cluster struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same identity.
	Kubeconfig string
	// Full is true for kube-apiserver and false for the embedded server.
	Full bool
	// Minor is the Kubernetes minor version, such as 34.
	Minor int
	// BinDir holds kubectl and helm. It is empty for the embedded server.
	BinDir string

	dir      string
	etcdURL  string
	server   *envtest.APIServer // nil for the embedded server
	restart  func() error
	cleanups []func()
}

// start runs boot, which has to set Config, etcdURL and restart, and does
// what is common to both kinds of server.
func start(boot func(*Cluster) error) (_ *Cluster, err error) {
	c := &Cluster{}
	if c.dir, err = os.MkdirTemp("", "crdshift-cluster-"); err != nil {
		return nil, err
	}
	c.onStop(func() { _ = os.RemoveAll(c.dir) })
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	if err := boot(c); err != nil {
		return nil, err
	}
	c.Config.QPS = -1
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	if err := WriteKubeconfig(c.Kubeconfig, c.Config, ""); err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return nil, err
	}
	if c.Minor, err = strconv.Atoi(strings.TrimSuffix(version.Minor, "+")); err != nil {
		return nil, fmt.Errorf("reading the server's version: %w", err)
	}
	return c, nil
}

func (c *Cluster) onStop(f func()) { c.cleanups = append(c.cleanups, f) }

// Stop ends the servers and deletes their files.
func (c *Cluster) Stop() {
	for _, f := range slices.Backward(c.cleanups) {
		f()
	}
	c.cleanups = nil
}

// RestartAPIServer stops the API server and starts it again on the same
// address and the same etcd. Config and Kubeconfig stay valid.
func (c *Cluster) RestartAPIServer() error { return c.restart() }

// WriteKubeconfig saves config's server and credentials as a kubeconfig file.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "crdshift-test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   config.Host,
			CertificateAuthorityData: config.CAData,
			InsecureSkipTLSVerify:    config.Insecure,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token:                 config.BearerToken,
			ClientCertificateData: config.CertData,
			ClientKeyData:         config.KeyData,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

func showLogs() bool { return os.Getenv("CRDSHIFT_TEST_LOGS") != "" }
