package certs

import (
	"crypto/x509"
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func casOf(pairs ...*Pair) (cas []*x509.Certificate) {
	for _, p := range pairs {
		cas = append(cas, p.ca)
	}
	return cas
}

// plant replaces the caBundle, as someone else would.
func (s *site) plant(k *Keeper, pairs ...*Pair) {
	s.Helper()
	if err := k.setBundle(s.Context(), s.crd(k), casOf(pairs...)); err != nil {
		s.Fatal(err)
	}
}

func (s *site) inject(k *Keeper, pair *Pair) (lacked bool) {
	s.Helper()
	lacked, err := k.inject(s.Context(), []*Pair{pair})
	if err != nil {
		s.Fatal(err)
	}
	return lacked
}

func TestACAJoinsThoseThatHaveNotExpired(t *testing.T) {
	t.Parallel()
	s := newSite(t, "joins")
	k := s.replica("hook")
	expired, theirs, ours := issue(t, "hook", s.now.Add(-2*year)), issue(t, "other", s.now), issue(t, "hook", s.now)
	s.plant(k, expired, theirs)
	if !s.inject(k, ours) {
		t.Error("it does not report that the CA was lacking")
	}
	if got := s.bundle(k); !slices.EqualFunc(got, casOf(theirs, ours), (*x509.Certificate).Equal) {
		t.Errorf("the bundle has %d CAs, and they are not theirs and ours", len(got))
	}
}

// Each change to a CRD ends its watches.
func TestACRDThatHasTheCAIsNotWritten(t *testing.T) {
	t.Parallel()
	s := newSite(t, "unwritten")
	k := s.replica("hook")
	ours := issue(t, "hook", s.now)
	s.plant(k, issue(t, "hook", s.now.Add(-2*year)), ours)
	before := s.crd(k).Generation
	if lacked := s.inject(k, ours); lacked || s.crd(k).Generation != before {
		t.Errorf("it lacked the CA: %t, and went from generation %d to %d", lacked, before, s.crd(k).Generation)
	}
}

func TestACRDThatCallsAnotherServiceGetsNoCA(t *testing.T) {
	t.Parallel()
	s := newSite(t, "elsewhere")
	k := s.replica("other")
	if lacked := s.inject(k, issue(t, "other", s.now)); lacked || len(s.bundle(k)) > 0 {
		t.Errorf("it lacked the CA: %t, and has %d", lacked, len(s.bundle(k)))
	}
}

func TestOnlyOurOwnAdmissionWebhooksGetTheCA(t *testing.T) {
	const ours, toUs = "name: v1.old-writes.crdshift.dev", "clientConfig: {service: {namespace: shop, name: hook}}"
	k := &Keeper{Options: Options{Service: types.NamespacedName{Namespace: "shop", Name: "hook"}, Address: "127.0.0.1:9443"}, now: time.Now}
	pair := issue(t, "hook", time.Now())
	for text, want := range map[string]bool{
		"webhooks: [{" + ours + ", " + toUs + "}]":                                                               true,
		"webhooks: [{" + ours + ", clientConfig: {url: 'https://127.0.0.1:9443/admit'}}]":                        true,
		"webhooks: [{" + ours + ", clientConfig: {url: 'https://127.0.0.1:8443/admit'}}]":                        false,
		"webhooks: [{" + ours + ", clientConfig: {service: {namespace: other, name: hook}}}]":                    false,
		"webhooks: [{name: theirs.example.com, " + toUs + "}]":                                                   false,
		"webhooks: [{" + ours + ", " + toUs + "}]\nmetadata: {annotations: {cert-manager.io/inject-ca-from: a}}": false,
	} {
		var c admissionv1.MutatingWebhookConfiguration
		if err := yaml.UnmarshalStrict([]byte(text), &c); err != nil {
			t.Fatal(err)
		}
		changed, err := k.addCAs(&c, []*Pair{pair})
		if hasCA := slices.Equal(c.Webhooks[0].ClientConfig.CABundle, pair.CA); err != nil || changed != want || hasCA != want {
			t.Errorf("%s\nchanged: %t, has the CA: %t, %v", text, changed, hasCA, err)
		}
	}
}
