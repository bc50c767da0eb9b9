// Package certs keeps the webhook's serving certificate in a Secret that its
// replicas share, and the CA in the CRDs that call it.
//
// Each certificate has a CA of its own, whose key is never stored. Renewal has
// two steps, so that no handshake fails: the next CA joins the old one in every
// CRD, and only when API servers have had time to see it is the next
// certificate served. Any replica may take either step; resource versions
// settle races.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// backdate allows for an API server whose clock is behind.
const backdate = time.Hour

// Pair is a serving certificate, its key and the CA that signed it, in PEM.
type Pair struct {
	Cert, Key, CA []byte

	serving *tls.Certificate
	ca      *x509.Certificate
}

// Issue makes a CA and a certificate for hosts, which are DNS names or IP addresses.
func Issue(hosts []string, now time.Time, lifetime time.Duration) (*Pair, error) {
	ca := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "crdshift-ca-" + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	leaf := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "crdshift"},
		NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	caPEM, caKey, err := sign(ca, ca, nil)
	if err != nil {
		return nil, err
	}
	leafPEM, leafKey, err := sign(leaf, ca, caKey)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(leafKey)
	if err != nil {
		return nil, err
	}
	return parsePair(leafPEM, keyPEM, caPEM)
}

// sign makes a key for template, and signs with that key if parentKey is nil.
func sign(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parentKey == nil {
		parentKey = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	text, err := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	return text, key, err
}

func parsePair(cert, key, ca []byte) (*Pair, error) {
	serving, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	cas, err := certutil.ParseCertsPEM(ca)
	if err != nil {
		return nil, err
	}
	if serving.Leaf.CheckSignatureFrom(cas[0]) != nil {
		return nil, errors.New("the CA did not sign the certificate")
	}
	return &Pair{Cert: cert, Key: key, CA: ca, serving: &serving, ca: cas[0]}, nil
}

// TLS returns the certificate as a server takes it.
func (p *Pair) TLS() *tls.Certificate { return p.serving }

// usable reports whether p is there, unexpired and valid for all hosts.
func (p *Pair) usable(hosts []string, now time.Time) bool {
	return p != nil && now.Before(p.serving.Leaf.NotAfter) &&
		!slices.ContainsFunc(hosts, func(host string) bool { return p.serving.Leaf.VerifyHostname(host) != nil })
}

// due reports whether half of p's own lifetime has passed. Replicas agree on
// that even while a rollout changes the configured lifetime.
func (p *Pair) due(now time.Time) bool {
	issued := p.serving.Leaf.NotBefore.Add(backdate)
	return now.After(issued.Add(p.serving.Leaf.NotAfter.Sub(issued) / 2))
}
