package history

import (
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Journey returns that of the objects of one type to one of a release's CRDs, at a version which
// that serves. It is nil if no move leads there. included is the age that the objects have reached.
func Journey(set *engine.Set, from schema.GroupVersionKind, included int, release []*definition) *engine.Journey {
	j := set.Journey(from, included, func(gk schema.GroupKind) string {
		if c := crd.Find(release, gk); c != nil {
			return crd.ServedVersion(c)
		}
		return ""
	})
	if j == nil {
		return nil
	}
	if c := crd.Find(release, j.To.GroupKind()); !apihelpers.HasServedCRDVersion(c, j.To.Version) {
		j.To.Version = crd.ServedVersion(c)
	}
	return j
}
