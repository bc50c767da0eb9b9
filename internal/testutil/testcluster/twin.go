package testcluster

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Twin is a second kube-apiserver on a Cluster's etcd, which can be made to hear of changes to CRDs late.
type Twin struct {
	// Config is an administrator's.
	Config *rest.Config
	// news is locked for writing while the twin lags.
	news sync.RWMutex
}

// StartTwin starts one, which ends with the Cluster. That has to be a full one.
func (c *Cluster) StartTwin() (*Twin, error) {
	if c.server == nil {
		return nil, errors.New("only kube-apiserver can have a twin")
	}
	etcd, err := url.Parse(c.etcdURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c.onStop(func() { _ = listener.Close() })
	twin := &Twin{Config: rest.CopyConfig(c.Config)}
	go twin.relay(listener, etcd.Host)

	server := &envtest.APIServer{Path: c.server.Path, EtcdURL: &url.URL{Scheme: "http", Host: listener.Addr().String()}}
	server.Authn = c.server.Authn
	configure(server)
	if err := server.Start(); err != nil {
		return nil, err
	}
	c.onStop(func() { _ = server.Stop() })
	twin.Config.Host, twin.Config.CAData = server.SecureServing.URL("https", "/").String(), server.CA
	return twin, waitReady(twin.Config)
}

// Lag keeps all news of CRDs from the twin, until catchUp is called. It goes on reading and writing objects.
func (t *Twin) Lag() (catchUp func()) {
	t.news.Lock()
	return sync.OnceFunc(t.news.Unlock)
}

func (t *Twin) relay(listener net.Listener, etcd string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", etcd)
		if err != nil {
			_ = near.Close()
			continue
		}
		// An API server has one connection to etcd for each resource.
		var isForCRDs atomic.Bool
		go pipe(far, near, func(request []byte) {
			if bytes.Contains(request, []byte("/customresourcedefinitions")) {
				isForCRDs.Store(true)
			}
		})
		go pipe(near, far, func([]byte) {
			if isForCRDs.Load() {
				t.news.RLock()
				defer t.news.RUnlock()
			}
		})
	}
}

// pipe copies until either side is closed, and calls before ahead of each write.
func pipe(to, from net.Conn, before func([]byte)) {
	defer to.Close()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		before(data)
		return to.Write(data)
	}), from)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
