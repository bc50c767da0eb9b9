package kube

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	defaultSettle = 2 * time.Second
	// countingTime bounds the count of API servers, which must not take longer than it saves.
	countingTime = time.Second
)

// Settle is the time that other API servers get to take up a change. Zero is the default,
// and a negative value means none.
type Settle time.Duration

// Time returns all of it, for a wait that goes by the clock alone.
func (s Settle) Time() time.Duration {
	if s == 0 {
		return defaultSettle
	}
	return max(0, time.Duration(s))
}

// ForOthers returns the wait that is left once the API server in use has taken up a change. By
// default that is none if there are no others. Ask after the change: a server that starts later knows it.
func (s Settle) ForOthers(ctx context.Context, c *Client) time.Duration {
	if s == 0 && c.hasOneServer(ctx) {
		return 0
	}
	return s.Time()
}

// connections is how many it takes to meet each of three API servers behind a load balancer, 99 times in 100.
const connections = 14

// Others returns clients that are likely to reach, between them, every other API server. No API lists
// addresses that a client outside the cluster can use, so they all dial the one that it has.
func (s Settle) Others(ctx context.Context, c *Client) []*Client {
	if s.ForOthers(ctx, c) == 0 {
		return nil
	}
	return c.others()
}

func (c *Client) connect() (others []*Client) {
	for range connections {
		config := rest.CopyConfig(c.Config)
		if config.Dial == nil { // with a dialer of its own, it shares no connection
			config.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
		}
		other := *c
		other.http, _ = rest.HTTPClientFor(config) // it has worked for c
		others = append(others, &other)
	}
	return others
}

// hasOneServer is false wherever that cannot be told. Each kube-apiserver holds a Lease that is
// named for its host, and lists its address for the Service "kubernetes". Neither will do alone:
// hosts can share a name, and servers the address of a load balancer.
func (c *Client) hasOneServer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, countingTime)
	defer cancel()
	var leases metav1.PartialObjectMetadataList
	err := c.Call(ctx, Request{
		Method: http.MethodGet, Path: Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), metav1.NamespaceSystem, ""),
		Query: url.Values{"labelSelector": {"apiserver.kubernetes.io/identity=kube-apiserver"}}, Accept: MetadataList,
	}, nil, &leases)
	if err != nil || len(leases.Items) != 1 {
		return false
	}
	const service = "kubernetes"
	var addresses discoveryv1.EndpointSlice
	err = c.Get(ctx, Path(discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), metav1.NamespaceDefault, service), &addresses)
	return Gone(err, service) || err == nil && len(addresses.Endpoints) <= 1
}
