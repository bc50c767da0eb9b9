// `make race` sets this tag, and so has a third fewer packages to compile.
//go:build !noembedded

package testcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	generatedopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/util/wait"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	etcdmetrics "k8s.io/apiserver/pkg/storage/etcd3/metrics"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
)

var silenceKlog = sync.OnceFunc(func() {
	if !showLogs() {
		klog.SetLogger(logr.Discard())
	}
})

// StartEmbedded starts etcd and the API server for CRDs inside this process.
// It has no namespaces, Secrets, admission or RBAC.
func StartEmbedded() (*Cluster, error) {
	silenceKlog()
	return start(func(c *Cluster) error {
		if err := c.startEtcd(); err != nil {
			return fmt.Errorf("starting the embedded etcd: %w", err)
		}
		server := &embeddedServer{dir: c.dir, etcdURL: c.etcdURL, address: "127.0.0.1:0", token: rand.Text()}
		c.onStop(server.stop)
		c.restart = func() error {
			server.stop()
			_, err := server.start()
			return err
		}
		var err error
		if c.Config, err = server.start(); err != nil {
			return fmt.Errorf("starting the embedded API server: %w", err)
		}
		return nil
	})
}

func (c *Cluster) startEtcd() error {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = filepath.Join(c.dir, "etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	config.TickMs, config.ElectionMs = 10, 100
	if !showLogs() {
		config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	c.onStop(etcd.Close)
	c.etcdURL = "http://" + etcd.Clients[0].Addr().String()
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-time.After(patience):
		return errors.New("it did not turn ready")
	}
}

// embeddedServer keeps what has to outlive a restart: the address, the token
// and, in dir, the certificate.
type embeddedServer struct {
	dir, etcdURL, address, token string

	cancel context.CancelFunc
	done   chan struct{}
}

func (s *embeddedServer) start() (*rest.Config, error) {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return nil, err
	}
	s.address = listener.Addr().String()
	server, err := s.build(listener)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	ctx, cancel := context.WithCancel(context.Background())
	s.cancel, s.done = cancel, make(chan struct{})
	var runErr error
	go func() {
		defer close(s.done)
		runErr = server.PrepareRun().RunWithContext(ctx)
	}()

	ca, err := os.ReadFile(filepath.Join(s.dir, "apiserver.crt"))
	if err != nil {
		return nil, err
	}
	config := &rest.Config{Host: "https://" + s.address, BearerToken: s.token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return config, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		select {
		case <-s.done:
			return false, errors.Join(errors.New("it stopped"), runErr)
		default:
			return client.RESTClient().Get().AbsPath("/healthz").Do(ctx).Error() == nil, nil
		}
	})
}

func (s *embeddedServer) build(listener net.Listener) (*genericapiserver.GenericAPIServer, error) {
	// The server insists on a kube-apiserver to delegate to. It gets itself,
	// which answers 404; the one token in use needs no delegation.
	delegate := filepath.Join(s.dir, "delegate")
	self := &rest.Config{Host: "https://" + s.address, BearerToken: s.token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	if err := WriteKubeconfig(delegate, self, ""); err != nil {
		return nil, err
	}

	// A registry of its own lets several servers run in one process.
	registry := basecompatibility.NewComponentGlobalsRegistry()
	if err := registry.Register(basecompatibility.DefaultKubeComponent, compatibility.DefaultKubeEffectiveVersionForTest(), utilfeature.DefaultMutableFeatureGate.DeepCopy()); err != nil {
		return nil, err
	}
	o := options.NewCustomResourceDefinitionsServerOptions(io.Discard, io.Discard)
	o.ServerRunOptions.ComponentGlobalsRegistry = registry
	flags := pflag.NewFlagSet("apiserver", pflag.ContinueOnError)
	o.AddFlags(flags)
	o.RecommendedOptions.SecureServing.Listener = listener
	err := flags.Parse([]string{
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--cert-dir=" + s.dir,
		"--etcd-servers=" + s.etcdURL,
		"--etcd-prefix=" + etcdPrefix,
		"--kubeconfig=" + delegate,
		"--authentication-kubeconfig=" + delegate,
		"--authorization-kubeconfig=" + delegate,
		"--authentication-skip-lookup",
		"--enable-priority-and-fairness=false",
		"--disable-admission-plugins=NamespaceLifecycle,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy,MutatingAdmissionPolicy",
		"--shutdown-watch-termination-grace-period=200ms",
	})
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{registry.Set, o.Complete, o.Validate} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	config, err := o.Config()
	if err != nil {
		return nil, err
	}
	// A process has one monitor of etcd, that of its last server. Once that has stopped, each other's /metrics would wait for it.
	etcdmetrics.SetStorageMonitorGetter(func() ([]etcdmetrics.Monitor, error) { return nil, nil })
	config.GenericConfig.LoopbackClientConfig.BearerToken = s.token
	config.GenericConfig.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(
		openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions),
		openapinamer.NewDefinitionNamer(apiserver.Scheme))
	completed := config.Complete()
	// In a cluster the aggregator answers /apis. kubectl needs it.
	completed.GenericConfig.EnableDiscovery = true
	server, err := completed.New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	server.GenericAPIServer.ShutdownTimeout = time.Second
	return server.GenericAPIServer, nil
}

func (s *embeddedServer) stop() {
	if s.cancel != nil {
		s.cancel()
		<-s.done
	}
}
