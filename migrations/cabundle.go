package migrations

import (
	"bytes"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/migrations/internal/bridge"
)

func hasWebhook(spec crdSpec) bool {
	c := spec.Conversion
	return c != nil && c.Strategy == apiextensionsv1.WebhookConverter && c.Webhook != nil && c.Webhook.ClientConfig != nil
}

// caBundle returns nil for the placeholders that releases ship in place of one.
func caBundle(spec crdSpec) []byte {
	if !hasWebhook(spec) || !bytes.Contains(spec.Conversion.Webhook.ClientConfig.CABundle, []byte("-----BEGIN")) {
		return nil
	}
	return spec.Conversion.Webhook.ClientConfig.CABundle
}

func setCA(spec crdSpec, bundle []byte) crdSpec {
	if hasWebhook(spec) {
		spec.Conversion = spec.Conversion.DeepCopy()
		spec.Conversion.Webhook.ClientConfig.CABundle = bundle
	}
	return spec
}

// withCA returns spec with the caBundle injected into live, unless it has one of its own.
func withCA(spec, live crdSpec) crdSpec {
	if caBundle(spec) != nil {
		return spec
	}
	return setCA(spec, caBundle(live))
}

func sameButCA(a, b crdSpec) bool { return bridge.SameSpec(setCA(a, nil), setCA(b, nil)) }
