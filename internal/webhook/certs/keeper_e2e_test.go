//go:build e2e

package certs

import (
	"context"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sync syncs each replica in turn. Each time, all have to be trusted both by an
// API server that has seen the change and by one that has not.
func (s *site) sync(replicas ...*Keeper) {
	s.Helper()
	for _, k := range replicas {
		before := s.bundle(k)
		if err := k.Sync(s.Context()); err != nil {
			s.Fatal(err)
		}
		for _, bundle := range [][]*x509.Certificate{before, s.bundle(k)} {
			for _, other := range replicas {
				s.mustTrust(bundle, other)
			}
		}
	}
}

func (s *site) mustTrust(bundle []*x509.Certificate, k *Keeper) {
	s.Helper()
	roots := x509.NewCertPool()
	for _, ca := range bundle {
		roots.AddCert(ca)
	}
	options := x509.VerifyOptions{Roots: roots, DNSName: "hook." + s.name + ".svc", CurrentTime: s.now}
	if _, err := k.serving.Load().serving.Leaf.Verify(options); err != nil {
		s.Fatalf("a replica is not trusted: %v", err)
	}
}

func (s *site) startTwo() (a, b *Keeper) {
	a, b = s.replica("hook"), s.replica("hook")
	var group errgroup.Group
	for _, k := range []*Keeper{a, b} {
		group.Go(func() error { return k.Sync(context.Background()) })
	}
	if err := group.Wait(); err != nil {
		s.Fatal(err)
	}
	if !same(a.serving.Load(), b.serving.Load()) {
		s.Fatal("replicas that started together serve different certificates")
	}
	return a, b
}

func TestEveryReplicaIsTrustedThroughoutRenewals(t *testing.T) {
	s := newSite(t, "renewal")
	a, b := s.startTwo()
	for range 4 {
		old := a.serving.Load()
		s.now = s.now.Add(year/2 + time.Hour)
		s.sync(a, b, a, b)
		if !same(a.serving.Load(), old) || !same(b.serving.Load(), old) {
			t.Fatal("the next certificate is served before the margin has passed")
		}
		s.now = s.now.Add(a.margin())
		s.sync(b, a)
		if same(a.serving.Load(), old) || !same(a.serving.Load(), b.serving.Load()) {
			t.Fatal("the replicas did not both take up the next certificate")
		}
	}
	if n := len(s.bundle(a)); n != 2 {
		t.Errorf("the bundle has %d CAs, want the last 2", n)
	}
}

func TestDeletingTheSecretRenewsWithoutAGap(t *testing.T) {
	s := newSite(t, "deleted")
	a, b := s.startTwo()
	old := a.serving.Load()
	if err := a.secrets.Delete(t.Context(), "hook-tls", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	s.sync(a, b)
	s.now = s.now.Add(a.margin())
	s.sync(a, b)
	if same(b.serving.Load(), old) {
		t.Error("the certificate was not renewed")
	}
}

func TestAnExpiredCertificateIsReplacedAtOnce(t *testing.T) {
	s := newSite(t, "expired")
	s.startTwo()
	s.now = s.now.Add(2 * year)
	a, _ := s.startTwo()
	s.mustTrust(s.bundle(a), a)
}

func TestWhatBelongsToOthersIsLeftAlone(t *testing.T) {
	s := newSite(t, "others")
	other := s.replica("other")
	if err := other.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	if len(s.bundle(other)) != 0 {
		t.Error("a CA went into a CRD that calls another Service")
	}

	k := s.replica("hook")
	foreign := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "hook-tls"}, StringData: map[string]string{"tls.key": "theirs"}}
	if _, err := k.secrets.Create(t.Context(), foreign, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := k.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), "will not overwrite") {
		t.Errorf("with someone else's Secret: %v", err)
	}
}
