package hazard

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	certutil "k8s.io/client-go/util/cert"
)

// InjectorAnnotations ask cert-manager or OpenShift to keep an object's caBundle.
var InjectorAnnotations = []string{
	"cert-manager.io/inject-ca-from",
	"cert-manager.io/inject-ca-from-secret",
	"cert-manager.io/inject-apiserver-ca",
	"service.beta.openshift.io/inject-cabundle",
}

// Injector returns the annotation by which a CRD asks for a CA to be injected, or "".
func Injector(c *apiextensionsv1.CustomResourceDefinition) string {
	for _, key := range InjectorAnnotations {
		if value := c.Annotations[key]; value != "" && value != "false" {
			return key
		}
	}
	return ""
}

// ConversionWebhook returns how a CRD calls its conversion webhook, or nil.
func ConversionWebhook(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.WebhookClientConfig {
	if conversion := c.Spec.Conversion; conversion != nil && conversion.Webhook != nil {
		return conversion.Webhook.ClientConfig
	}
	return nil
}

func placeholderCA(u Upgrade) []Hazard {
	client := ConversionWebhook(u.Target)
	if client == nil || len(client.CABundle) == 0 || len(certificates(client.CABundle)) > 0 {
		return nil
	}
	return []Hazard{Hazard{
		Code: PlaceholderCA, CRD: u.Target.Name,
		Cause: "the conversion webhook's caBundle is a placeholder, so no call passes until a CA is injected; applied as it is, it replaces an injected CA, or from Kubernetes 1.31 is refused",
	}.withCure("Leave caBundle out of the CRD that you ship, and have cert-manager's injector or crdshift serve fill it in.", "")}
}

// getsCA reports whether the webhook has a CA already, or an injector is asked for one.
func getsCA(u Upgrade) bool {
	if Injector(u.Target) != "" {
		return true
	}
	if u.Live == nil {
		return false
	}
	client := ConversionWebhook(u.Live)
	return Injector(u.Live) != "" || client != nil && len(certificates(client.CABundle)) > 0
}

// certificates returns none for a placeholder.
func certificates(bundle []byte) []*x509.Certificate {
	parsed, _ := certutil.ParseCertsPEM(bundle)
	return parsed
}

const injectorAdvice = "See to whatever injects the CA: cert-manager's cainjector, or the webhook's own pods."

// badBundle says why no call can pass with this caBundle, or returns "".
func badBundle(c Call, now time.Time) string {
	if len(c.CABundle) == 0 {
		if c.Service.Name == "" {
			return "" // a URL can have a public certificate
		}
		return "its caBundle is empty"
	}
	bundle := certificates(c.CABundle)
	if len(bundle) == 0 {
		return "its caBundle holds no PEM certificate"
	}
	if slices.ContainsFunc(bundle, func(ca *x509.Certificate) bool { return now.After(ca.NotBefore) && now.Before(ca.NotAfter) }) {
		return ""
	}
	last := bundle[len(bundle)-1]
	return fmt.Sprintf("no certificate in its caBundle is valid now: the last is for %s to %s", last.NotBefore.Format(time.RFC3339), last.NotAfter.Format(time.RFC3339))
}
