package history

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Webhook returns how a CRD reaches its conversion webhook, or nil if it has none.
func Webhook(c *definition) *apiextensionsv1.WebhookClientConfig {
	if conversion := c.Spec.Conversion; conversion != nil && conversion.Webhook != nil {
		return conversion.Webhook.ClientConfig
	}
	return nil
}

// SharesWebhook reports whether two CRDs call their conversion webhook at one address and path.
func SharesWebhook(a, b *definition) bool {
	first, second := Webhook(a), Webhook(b)
	if first == nil || second == nil {
		return false
	}
	if first.Service == nil || second.Service == nil {
		return first.Service == second.Service && equality.Semantic.DeepEqual(first.URL, second.URL)
	}
	x, y := *first.Service, *second.Service
	x.Port, y.Port = nil, nil // only a live CRD has its default
	return equality.Semantic.DeepEqual(x, y)
}

// WebhookAge returns the age of the last pending Migration within a version that changes the
// conversion between two versions of the old CRD, or 0. A younger webhook will not do for the next CRD.
func WebhookAge(kind *engine.Kind, old *definition) (age int) {
	if kind == nil || Webhook(old) == nil {
		return 0
	}
	stored, fields := crd.StorageVersion(old), Fields(old)
	for _, version := range crd.VersionNames(old) {
		hops, _ := kind.Conversion(version, stored) // with no way, it is not our webhook
		for _, h := range hops {
			if h.Within() && h.Age() > kind.Included() && changesAField(h, fields[h.From]) {
				age = max(age, h.Age())
			}
		}
	}
	return age
}

// changesAField reports whether a hop's Migration changes a value that a version has a place for.
func changesAField(h engine.Hop, has func(objpath.Path) bool) bool {
	return has != nil && slices.ContainsFunc(engine.Hop{Migration: h.Migration}.Effects(), func(e engine.Effect) bool {
		return e.Input != engine.Ignores && has(e.Path)
	})
}
