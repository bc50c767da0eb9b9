package bridge

import (
	"bytes"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// HasWebhook reports whether a conversion webhook converts between the versions.
func HasWebhook(spec crdSpec) bool {
	c := spec.Conversion
	return c != nil && c.Strategy == apiextensionsv1.WebhookConverter && c.Webhook != nil && c.Webhook.ClientConfig != nil
}

// CABundle returns nil for the placeholders that releases ship in place of one.
func CABundle(spec crdSpec) []byte {
	if !HasWebhook(spec) || !bytes.Contains(spec.Conversion.Webhook.ClientConfig.CABundle, []byte("-----BEGIN")) {
		return nil
	}
	return spec.Conversion.Webhook.ClientConfig.CABundle
}

// SetCA returns spec with another caBundle.
func SetCA(spec crdSpec, bundle []byte) crdSpec {
	if HasWebhook(spec) {
		spec.Conversion = spec.Conversion.DeepCopy()
		spec.Conversion.Webhook.ClientConfig.CABundle = bundle
	}
	return spec
}

// WithCA returns spec with the caBundle injected into live, unless it has one of its own.
func WithCA(spec, live crdSpec) crdSpec {
	if CABundle(spec) != nil {
		return spec
	}
	return SetCA(spec, CABundle(live))
}

// SameButCA compares two specs, and disregards what an injector writes.
func SameButCA(a, b crdSpec) bool { return SameSpec(SetCA(a, nil), SetCA(b, nil)) }
