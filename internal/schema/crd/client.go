package crd

import (
	"cmp"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	certutil "k8s.io/client-go/util/cert"
)

// WebhookClient returns how the API server is to call the webhook at a Service or a URL, or nil if there is neither.
// Of ca it takes only the certificates: the same file may hold a key.
func WebhookClient(service *apiextensionsv1.ServiceReference, url string, ca []byte) (*apiextensionsv1.WebhookClientConfig, error) {
	client := new(apiextensionsv1.WebhookClientConfig)
	if len(ca) > 0 {
		certificates, err := certutil.ParseCertsPEM(ca)
		if err == nil {
			client.CABundle, err = certutil.EncodeCertificates(certificates...)
		}
		if err != nil {
			return nil, fmt.Errorf("--webhook-ca: %w", err)
		}
	}
	switch {
	case service != nil && url != "":
		return nil, errors.New("choose one of --webhook-service and --webhook-url")
	case service != nil:
		client.Service = service.DeepCopy()
		apiextensionsv1.SetDefaults_ServiceReference(client.Service)
		client.Service.Path = cmp.Or(client.Service.Path, new("/convert"))
	case url != "":
		if errs := webhookutil.ValidateWebhookURL(field.NewPath("--webhook-url"), url, true); len(errs) > 0 {
			return nil, errs[0]
		}
		client.URL = &url
	case len(ca) > 0:
		return nil, errors.New("--webhook-ca goes with --webhook-url or --webhook-service")
	default:
		return nil, nil
	}
	return client, nil
}
