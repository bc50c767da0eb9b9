package kube

import (
	"context"
	"net/http"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
