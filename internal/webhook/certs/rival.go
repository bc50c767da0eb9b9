package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
)

const (
	firstPause   = 30 * time.Second
	longestPause = 10 * time.Minute
)

// injection is what this replica last did to one CRD's caBundle.
type injection struct {
	ca   *x509.Certificate
	time time.Time
	// repeats counts the injections in a row that took the place of someone else's.
	repeats int
	// yielding is true once that has been logged.
	yielding bool
}

// displacedIn reports whether someone has put other CAs in the place of the injected one.
func (i *injection) displacedIn(bundle []*x509.Certificate) bool {
	return i != nil && len(bundle) > 0 && !slices.ContainsFunc(bundle, i.ca.Equal)
}

// yields reports whether to leave a CRD's caBundle to a rival for now. Each change to a CRD
// ends its watches, so a fight harms more than it helps. One loss may be a person's apply, and
// is made good at once. After a second, an injector that the CRD asks for wins; against
// anyone else the pauses grow.
func (k *Keeper) yields(live *apiextensionsv1.CustomResourceDefinition, bundle []*x509.Certificate) bool {
	last := k.injections[live.UID]
	if !last.displacedIn(bundle) {
		return false
	}
	since := k.now().Sub(last.time)
	if !last.yielding && since > longestPause {
		last.repeats = 0 // it had stood for long, so this loss is a first one
	}
	if last.repeats == 0 {
		return false
	}
	cause := "stop it, or give serve that CA's certificate with --cert-dir"
	if annotation := hazard.Injector(live); annotation != "" {
		cause = fmt.Sprintf("remove the CRD's annotation %s, or give serve that injector's certificate with --cert-dir", annotation)
	} else if since >= min(firstPause<<min(last.repeats-1, 8), longestPause) {
		return false
	}
	if !last.yielding {
		last.yielding = true
		k.Log.Error(fmt.Errorf("another injector keeps replacing the caBundle: %s", cause), "Leaving the caBundle alone, so conversions fail", "crd", live.Name)
	}
	return true
}

// noteInjection records that ca has gone into a CRD, whose caBundle was found.
func (k *Keeper) noteInjection(live *apiextensionsv1.CustomResourceDefinition, found []*x509.Certificate, ca *x509.Certificate) {
	next := &injection{ca: ca, time: k.now()}
	if last := k.injections[live.UID]; last.displacedIn(found) {
		next.repeats = last.repeats + 1
	}
	k.injections[live.UID] = next
}
