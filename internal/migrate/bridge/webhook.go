package bridge

import (
	"bytes"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// HasWebhook reports whether a conversion webhook converts between the versions.
func HasWebhook(spec crdSpec) bool {
	c := spec.Conversion
	return c != nil && c.Strategy == apiextensionsv1.WebhookConverter && c.Webhook != nil && c.Webhook.ClientConfig != nil
}

// WebhookConversion returns the conversion that calls a webhook of crdshift's.
func WebhookConversion(client *apiextensionsv1.WebhookClientConfig) *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook:  &apiextensionsv1.WebhookConversion{ClientConfig: client, ConversionReviewVersions: []string{"v1"}},
	}
}

// IsHosted reports whether that webhook is one that a run hosts, and that ends with its process.
func IsHosted(spec crdSpec) bool {
	if !HasWebhook(spec) {
		return false
	}
	path := spec.Conversion.Webhook.ClientConfig.URL
	if service := spec.Conversion.Webhook.ClientConfig.Service; service != nil {
		path = service.Path
	}
	return path != nil && strings.HasSuffix(*path, marks.HostedPath)
}

// HasLastingWebhook reports whether it is any other.
func HasLastingWebhook(spec crdSpec) bool { return HasWebhook(spec) && !IsHosted(spec) }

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
	if IsHosted(live) {
		return SetCA(spec, nil)
	}
	return SetCA(spec, CABundle(live))
}

// SameButCA compares two specs, and disregards what an injector writes.
func SameButCA(a, b crdSpec) bool { return SameSpec(SetCA(a, nil), SetCA(b, nil)) }
