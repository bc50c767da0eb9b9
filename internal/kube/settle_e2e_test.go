//go:build e2e

package kube_test

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestOnlyALoneAPIServerNeedsNoSettling(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := testcluster.Start()
	must(cluster, err)
	t.Cleanup(cluster.Stop)
	admin := kubernetes.NewForConfigOrDie(cluster.Config)
	waitOf := func(settle kube.Settle, config *rest.Config) time.Duration {
		client, err := kube.New(config, 1, 0)
		must(client, err)
		return settle.ForOthers(t.Context(), client)
	}
	wantNone := func() {
		t.Helper()
		testcluster.Eventually(t, func() error { // the server takes its Lease after it has started
			if wait := waitOf(0, cluster.Config); wait != 0 {
				return fmt.Errorf("a lone server gets %s", wait)
			}
			return nil
		})
	}
	want := func(what string, want, got time.Duration) {
		t.Helper()
		if got != want {
			t.Errorf("%s: the wait is %s, want %s", what, got, want)
		}
	}

	wantNone()
	want("a time that was given", 2*time.Second, waitOf(kube.Settle(2*time.Second), cluster.Config))
	stranger := rest.CopyConfig(cluster.Config)
	stranger.Impersonate.UserName = "stranger"
	want("a user who may not count", 2*time.Second, waitOf(0, stranger))

	slices := admin.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	// These addresses are only stored.
	addresses := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "kubernetes"}, AddressType: discoveryv1.AddressTypeIPv4}
	addresses.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}}, {Addresses: []string{"192.0.2.2"}}}
	must(slices.Create(t.Context(), addresses, metav1.CreateOptions{}))
	want("two servers on hosts of one name", 2*time.Second, waitOf(0, cluster.Config))
	addresses.Endpoints = addresses.Endpoints[:1]
	must(slices.Update(t.Context(), addresses, metav1.UpdateOptions{}))
	wantNone()

	must(admin.CoordinationV1().Leases(metav1.NamespaceSystem).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "apiserver-other", Labels: map[string]string{"apiserver.kubernetes.io/identity": "kube-apiserver"}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}, metav1.CreateOptions{}))
	want("two servers behind one address", 2*time.Second, waitOf(0, cluster.Config))
	want("none was asked for", 0, waitOf(-1, cluster.Config))
}
