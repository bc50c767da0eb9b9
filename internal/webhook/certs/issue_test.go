package certs

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestACertificateIsTrustedForItsHostsAndItsLifetime(t *testing.T) {
	now := time.Now()
	pair, err := Issue([]string{"hook.shop.svc", "127.0.0.1"}, now, year)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pair.CA)
	for _, c := range []struct {
		name, host string
		at         time.Time
		want       bool
	}{
		{"by name", "hook.shop.svc", now, true},
		{"by address", "127.0.0.1", now, true},
		{"by an API server whose clock is behind", "hook.shop.svc", now.Add(-10 * time.Minute), true},
		{"under another name", "hook.other.svc", now, false},
		{"after its lifetime", "hook.shop.svc", now.Add(year + time.Minute), false},
	} {
		if _, err := pair.TLS().Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.host, CurrentTime: c.at}); (err == nil) != c.want {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestAPairThatIsMixedUpIsDamaged(t *testing.T) {
	a, b := issue(t, "hook", time.Now()), issue(t, "hook", time.Now())
	if _, err := parsePair(a.Cert, a.Key, b.CA); err == nil {
		t.Error("it takes another certificate's CA")
	}
	if _, err := parsePair(a.Cert, b.Key, a.CA); err == nil {
		t.Error("it takes another certificate's key")
	}
}
